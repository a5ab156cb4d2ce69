"""Meters that learn while they are served.

Users' `lessons` change a meter's learning `state`. When its `schedule` says that a round is due,
the `learner` has a child `process` review its history, and serves the model that passes.
"""
