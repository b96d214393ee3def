"""The contract of every connector, for topics of JSON and of Avro."""

import json

import contract
from avro_topics import AvroEnds, record
from topics import messages


def check_contract(ends, source, sink):
    def restart():
        ends.broker.kill()
        ends.broker.start()

    contract.assert_exactly_once(source, sink, restart, contract.by_key)
    # Each key is where Java's clients, and so the input, have it.
    source_places, sink_places = (
        {(it.key(), it.partition()) for it in messages(ends.broker, topic)}
        for topic in (ends.source, ends.sink)
    )
    assert sink_places == source_places


def test_twenty_kills_and_a_restart_of_the_broker_change_no_json(broker, ends):
    source = contract.Input(broker.url(ends.source), ends.send)
    sink = contract.Output(broker.url(ends.sink), lambda: [json.loads(it) for it in ends.lines()])
    check_contract(ends, source, sink)


def test_nor_do_they_change_avro_or_its_schema(broker, registry):
    ends, schema = AvroEnds(broker, registry, 3), record(sensor="string", id="long", x="double")
    source = contract.Input(ends.input, lambda rows: ends.write(schema, rows))
    check_contract(ends, source, contract.Output(ends.output, ends.rows))
    assert len(ends.schemas()) == 1
