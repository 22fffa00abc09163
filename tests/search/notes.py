from memdesk.model.records import Record


def note(id, body, title=None, **fields):
    return Record(id=id, title=title or body[:60], body=body, **fields)


def ids(found):
    return [getattr(one, "record", one).id for one in found]


WEBHOOKS = note("webhooks", "Stripe redelivers webhooks for three days, so dedupe on event.id.", "Dedupe webhooks")
NOTES = [
    WEBHOOKS,
    note("helm", "Pass --atomic to helm upgrade in staging, or a failed release stays half applied.", "Helm upgrades"),
    note("redis", "The worker fails with ECONNREFUSED 127.0.0.1:6379 unless Redis is started first.", "Start Redis"),
    note("migrate", "Once a migration is merged, add a new one instead of changing it.", "Merged migrations"),
    note("money", "Call recompute_balance after moving a PaymentAllocation in billing/totals.py.", "Cached balances"),
]
