//! The links between a cluster's members, which can be cut while their clients still reach them.

use anyhow::Result;

use crate::Proxy;

/// Each member is known to the others by the address of a proxy, which tells who is calling from
/// the first message. The default has no proxies, and cannot be split.
#[derive(Default)]
pub struct Network(Vec<Proxy>);

impl Network {
    /// For each member, the port that it listens on, and what it calls itself when it dials another.
    pub(super) async fn of(members: impl Iterator<Item = (u16, String)>) -> Result<Self> {
        let (ports, names): (Vec<_>, Vec<_>) = members.unzip();
        let mut proxies = Vec::new();
        for port in ports {
            proxies.push(Proxy::to_port(port, names.clone()).await?);
        }
        Ok(Self(proxies))
    }

    /// Where the others are to look for a member.
    pub(super) fn port(&self, member: usize) -> Option<u16> {
        self.0.get(member).map(Proxy::port)
    }

    /// Nothing passes between this member and the others, and no connection is closed.
    pub fn cut_off(&self, member: usize) {
        for other in (0..self.0.len()).filter(|other| *other != member) {
            self.0[member].go_silent_to(other);
            self.0[other].go_silent_to(member);
        }
    }

    pub fn heal(&self) {
        self.0.iter().for_each(Proxy::heal);
    }
}
