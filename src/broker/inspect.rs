//! What `doctor` asks of the broker.

use amq_protocol::{
    frame::{AMQPFrame, parse_frame},
    protocol::{AMQPClass, connection::AMQPMethod},
    tcp::AMQPUriTcpExt,
};
use futures_util::{AsyncReadExt, AsyncWriteExt};
use lapin::{BasicProperties, options::BasicPublishOptions};

use super::{Broker, Link, Result};

impl Broker {
    /// The client keeps the server's greeting to itself, so this asks for one more.
    pub async fn server_version(&self) -> Option<String> {
        let runtime = async_rs::Runtime::tokio_current();
        let mut stream = self
            .preferred_node()
            .connect_with_config_async(self.tls().as_ref(), &runtime)
            .await
            .ok()?;
        stream.write_all(b"AMQP\0\0\x09\x01").await.ok()?;
        stream.flush().await.ok()?;
        let mut greeting = [0; 4096];
        let length = stream.read(&mut greeting).await.ok()?;
        let (_, AMQPFrame::Method(_, AMQPClass::Connection(AMQPMethod::Start(start)))) =
            parse_frame(&greeting[..length]).ok()?
        else {
            return None;
        };
        Some(start.server_properties.inner().get("version")?.as_long_string()?.to_string())
    }
}

impl Link {
    /// Permission is checked as a message is published, and the rollback lets no one see it.
    pub async fn check_may_publish(&self, exchange: &str) -> Result<()> {
        self.on_channel(async |channel| {
            channel.tx_select().await?;
            let (options, properties) =
                (BasicPublishOptions::default(), BasicProperties::default());
            channel.basic_publish(exchange.into(), "".into(), options, &[], properties).await?;
            channel.tx_rollback().await
        })
        .await
    }
}
