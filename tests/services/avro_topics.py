"""Topics of Avro, written and read by confluent-kafka's serializers."""

import io
import json
import struct

import fastavro
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from topics import Ends, messages, producer


def record(name="Reading", /, **fields):
    """A record's schema. A field is a type, or a tuple of a type and a default."""
    described = [
        {"name": key}
        | dict(zip(["type", "default"], it if type(it) is tuple else [it], strict=False))
        for key, it in fields.items()
    ]
    return {"type": "record", "name": name, "fields": described}


def logical(base, name, /, **more):
    return {"type": base, "logicalType": name, **more}


def framed(number, schema=None, value=None):
    """A message with any schema id, whatever the registry has."""
    body = io.BytesIO()
    if schema:
        fastavro.schemaless_writer(body, schema, value)
    return struct.pack(">bI", 0, number) + body.getvalue()


class AvroEnds(Ends):
    def __init__(self, broker, registry, partitions=1):
        super().__init__(broker, partitions)
        self.registry, self.setting = registry, f"registry={registry.url}"
        self.client = SchemaRegistryClient({"url": registry.url})
        self.producer = producer(broker)
        self.input, self.output = (broker.url(it, self.setting) for it in (self.source, self.sink))

    def flags(self, store="state", source=(), sink=()):
        return super().flags(store, [self.setting, *source], [self.setting, *sink])

    def serialize(self, schema, rows, field=MessageField.VALUE):
        serializer = AvroSerializer(self.client, json.dumps(schema))
        return [serializer(row, SerializationContext(self.source, field)) for row in rows]

    def produce(self, values, keys=None):
        for value, key in zip(values, keys or [None] * len(values), strict=True):
            self.producer.produce(self.source, value, key)
        assert self.producer.flush(60) == 0

    def write(self, schema, rows):
        self.produce(self.serialize(schema, rows), [row.get("sensor") for row in rows])

    def rows(self, topic=None):
        deserializer, topic = AvroDeserializer(self.client), topic or self.sink
        context = SerializationContext(topic, MessageField.VALUE)
        return [deserializer(it.value(), context) for it in messages(self.broker, topic)]

    def schemas(self):
        return self.registry.versions(f"{self.sink}-value")
