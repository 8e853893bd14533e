//! The kinds of fault, and which of them suit a run.

use std::{fmt, time::Duration};

use clap::ValueEnum;

/// In a shorter run, the faults that last longest would leave little time for the others.
const LONG_RUN: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, ValueEnum)]
pub enum Fault {
    /// kill -9 for an instance, at any moment
    Kill,
    /// kill -9 for an instance whose transaction is open
    KillBeforeCommit,
    /// kill -9 for an instance that has committed and not yet answered
    KillAfterCommit,
    /// kill -9 for every instance, which then all start at once
    KillAll,
    /// An instance is suspended for a few seconds
    Freeze,
    /// An instance is suspended until the broker has given it up
    LongFreeze,
    /// An instance is replaced by one whose clock is seconds or an hour out
    SkewedClock,
    /// Orders publishes cancels that it then loses
    CancelsLost,
    /// SIGTERM for each instance in turn
    RollingRestart,
    /// MongoDB shuts down and comes back
    MongoRestart,
    /// kill -9 for MongoDB's primary
    MongoKill,
    /// MongoDB's primary steps down
    MongoStepDown,
    /// MongoDB's primary is suspended
    MongoFreeze,
    /// MongoDB's primary is cut off from its peers, and not from the instances
    MongoPartition,
    /// A commit succeeds and its reply is lost
    CommitReplyLost,
    /// Connections to MongoDB are cut and refused
    MongoCut,
    /// Connections to MongoDB go silent without closing
    MongoSilent,
    /// MongoDB is away for longer than the broker's consumer timeout
    LongOutage,
    /// MongoDB refuses every write as unauthorised
    WritesRefused,
    /// Another program's transaction holds a product
    ProductLocked,
    /// Orders name a product whose document is malformed
    ProductMalformed,
    /// Orders name a product whose document a validator refuses
    ProductRefused,
    /// RabbitMQ shuts down and comes back
    RabbitRestart,
    /// kill -9 for a RabbitMQ node
    RabbitKill,
    /// A RabbitMQ node is suspended. In a cluster that lasts until the others have given it up
    RabbitFreeze,
    /// The queue's leader is cut off from its peers, and not from the instances
    RabbitPartition,
    /// The same, until the others have given its node up
    LongRabbitPartition,
    /// Connections to RabbitMQ are cut and refused
    RabbitCut,
    /// Connections to RabbitMQ go silent without closing
    RabbitSilent,
    /// A memory alarm blocks publishers, and an instance is stopped during it
    MemoryAlarm,
    /// A subscriber's full queue refuses answers
    SubscriberFull,
    /// One of the service's own exchanges, or its turn queue, is deleted
    TopologyDeleted,
    /// An instance starts while both servers are down
    StartBeforeServers,
    /// Unreadable, oversized and conflicting messages, and orders with strange headers
    BadMessages,
    /// A message that the AMQP client cannot decode
    Undecodable,
}

impl Fault {
    pub fn is_possible(self, cluster: bool) -> bool {
        use Fault::*;
        match self {
            MongoStepDown | MongoPartition | RabbitPartition | LongRabbitPartition => cluster,
            // These need a proxy in front of MongoDB.
            KillBeforeCommit | KillAfterCommit | CommitReplyLost | MongoCut | MongoSilent => {
                !cluster
            }
            _ => true,
        }
    }

    pub fn fits_in(self, run: Duration, cluster: bool) -> bool {
        let is_long =
            matches!(self, Self::LongFreeze | Self::LongOutage | Self::LongRabbitPartition)
                || (cluster && self == Self::RabbitFreeze);
        run >= LONG_RUN || !is_long
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
