"""What /healthz, /readyz and the gauges say of a running service. Read from other threads."""

import time

from wattsplit.learning.learner import Learner
from wattsplit.node.service import Service
from wattsplit.store.history.recorder import History


def unhealthy(service: Service, history: History) -> str | None:
    """Why work is not getting done, if so. An open socket proves nothing, so it is not asked."""
    stall_s, link = service.config.limits.stall_s, service.link
    if service.storage_problem:
        return "the state cannot be written"
    if history.problem:
        return "history cannot be written"
    if service.days.problem:
        return "the days cannot be written"
    if time.monotonic() - service.progress_s > stall_s:
        return "readings are not being processed"
    if service.is_recovered and link.clock.quiet_s > stall_s:
        return "nothing is heard from the broker"
    if service.is_recovered and link.outbox.stuck_s > stall_s:
        return "the broker confirms no results"
    return None


def unready(service: Service, history: History, learner: Learner) -> str | None:
    if not service.link.is_subscribed:
        return "not connected to the broker" if service.is_recovered else "replaying the journal"
    if set(service.link.denied) & set(service.fixed_topics):  # a plug's is told where it was lent
        return "the broker denied a subscription"
    return unhealthy(service, history) or learner.problem  # a restart would not mend that


def watch(service: Service, history: History) -> None:
    metrics, link, journal = service.metrics, service.link, service.journal
    metrics.watch("connected", "Whether the service is subscribed.", lambda: link.is_subscribed)
    metrics.watch("caught_up", "Whether no backlog is coming in.", lambda: link.is_caught_up)
    metrics.watch("healthy", "Whether /healthz passes.", lambda: not unhealthy(service, history))
    metrics.watch(
        "reading_age_seconds",
        "Age of the newest reading when it arrived.",
        lambda: service.intake.age_s,
    )
    metrics.watch(
        "journal_inputs",
        "Inputs that a restart would replay.",
        lambda: journal.last + 1 - journal.first_needed,
    )
    metrics.watch_fleet(
        model_bytes=lambda: service.output.model_bytes,
        meters=lambda: len(service.intake.models),
        active=lambda: service.output.active_meters,
        inbox=lambda: len(link.inbox.waiting),
        outbox=lambda: len(link.outbox),
        windows=lambda: service.output.windows_due,
        days=lambda: service.output.days_due,
    )
