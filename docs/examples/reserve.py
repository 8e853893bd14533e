"""Reserve stock and wait for the answer: reserve.py PRODUCT_ID UNITS. Needs pika."""

import json
import os
import sys
import uuid

import pika

URL = os.environ.get("STOCKROOM__RABBITMQ__URL", "amqp://guest:guest@localhost:5672/%2f")
EXCHANGE = os.environ.get("STOCKROOM__RABBITMQ__EXCHANGE", "products")
RESERVED, REJECTED = "products.products_reserved", "products.reserve_products_rejected"


def reserve(order_id: str, products: dict[str, int]) -> bool:
    """Say whether the order holds its stock. It is safe to call again with the same order."""
    with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
        channel = connection.channel()
        channel.confirm_delivery()

        # A queue of our own takes nothing from the saga. Bind it first, or the answer may pass.
        queue = f"reserve-example.{uuid.uuid4()}"
        channel.queue_declare(queue, exclusive=True)
        for routing_key in (RESERVED, REJECTED):
            channel.queue_bind(queue, EXCHANGE, routing_key)

        correlation_id = str(uuid.uuid4())
        properties = pika.BasicProperties(
            message_id=str(uuid.uuid4()), correlation_id=correlation_id, delivery_mode=2
        )
        command = json.dumps({"orderId": order_id, "products": products})
        channel.basic_publish(
            EXCHANGE, "products.reserve_products", command, properties, mandatory=True
        )

        for method, answer, body in channel.consume(queue, auto_ack=True, inactivity_timeout=30):
            if method is None or answer is None or body is None:
                break
            if answer.correlation_id == correlation_id:
                print(method.routing_key, body.decode())
                return bool(method.routing_key == RESERVED)
    raise TimeoutError(f"no answer yet for order {order_id}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(0 if reserve(str(uuid.uuid4()), {sys.argv[1]: int(sys.argv[2])}) else 1)
