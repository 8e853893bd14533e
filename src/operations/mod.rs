//! What the person on call has the program do.

pub mod dead_letters;
pub mod doctor;
mod marks;
pub mod restore;
pub mod verify;
