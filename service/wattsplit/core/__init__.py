"""One meter and a fleet of them, with no sockets or files: inputs in, messages out.

`Intake` turns messages into inputs. Once those are durable, `Fleet` applies them. The results
depend only on each meter's inputs and their order, so a replay gives the same bytes.
"""
