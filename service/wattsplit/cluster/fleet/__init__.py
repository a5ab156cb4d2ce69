"""The process that answers questions about a cluster's fleet, with a node's roll, store and page.

It serves no meter, and all that it holds can be read again from NATS.
"""
