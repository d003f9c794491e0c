"""The SQL that turns a layout's tables into the clean lines that count."""

from clenvs.domains.database.hard.naming import names_of, partitions_of
from clenvs.domains.database.hard.policies import ADJUSTMENTS, DISPUTED_ATTRIBUTE, Policies
from clenvs.domains.database.hard.questions import Question
from clenvs.domains.database.hard.world import Adjustments, Clock, Deletion, History, Layout
from clenvs.domains.database.subjects import ITEM, OWNERS, PARTY, SITE

#: The columns of the lines that hold the dimensions' keys.
KEYS = ("party", "item", "site")

_DAYS = {
    Clock.DATE: "{}",
    Clock.EPOCH_SECONDS: "make_timestamp({} * 1000000)::DATE",
    Clock.YYYYMMDD: "make_date({0} // 10000, {0} // 100 % 100, {0} % 100)",
}
_KEPT = {Deletion.IS_DELETED: "NOT {}", Deletion.IS_ACTIVE: "{}", Deletion.DELETED_AT: "{} IS NULL"}
_CURRENT = {
    History.NONE: "",
    History.IS_CURRENT: " WHERE {mark}",
    History.VALID_TO: " WHERE {mark} IS NULL",
    History.VERSION: " QUALIFY {mark} = max({mark}) OVER (PARTITION BY {key})",
}


def sales(question: Question, layout: Layout, policies: Policies) -> str:
    """The lines that count: ``sale``, ``day``, the ``KEYS``, ``units``, ``cents``, and ``a0`` to
    ``a3`` for the attributes in lower case. What the question doesn't need is left out.
    """
    names, ledger = names_of(layout), layout.live
    date, status, units = (names.column(c, ledger.variant) for c in ("date", "status", "quantity"))
    party, item, site = names.dimension_keys
    union = " UNION ALL ".join(f"FROM {name}" for name in partitions_of(layout, ledger))
    tables = [f"(SELECT DISTINCT * FROM ({union}))"]
    if not ledger.is_flat:
        tables.append(f"JOIN {names.beside(ledger.system, 'line')} USING ({names.order_key})")
    if ledger.is_coded:
        tables.append(
            f"JOIN {names.beside(ledger.system, 'status')} ON {status} = {names.spell('code')}"
        )
        status = names.spell("label")
    columns = [
        f"{names.order_key} AS sale, {_DAYS[ledger.clock].format(date)} AS day, {units} AS units",
        f"{party} AS {KEYS[PARTY]}, {item} AS {KEYS[ITEM]}, {site} AS {KEYS[SITE]}",
    ]
    if "revenue" in question.policies:
        cents, joins = _revenue(layout, policies)
        columns.append(f"{cents} AS cents")
        tables += joins
    for attribute in sorted(question.attributes):
        key = names.dimension_keys[OWNERS[attribute]]
        columns.append(f"a{attribute}")
        tables.append(f"JOIN ({_attribute(attribute, layout, policies)}) USING ({key})")

    counted = ", ".join(f"'{names.subject.statuses[each]}'" for each in policies.statuses)
    conditions = [f"lower(trim({status})) IN ({counted})"]
    if ledger.deletion is not Deletion.NONE:
        conditions.append(_KEPT[ledger.deletion].format(names.mark(ledger.deletion)))
    if policies.internal:
        marker, value = policies.internal
        ours = (
            f"SELECT {party} FROM {names.dimensions[PARTY]} WHERE {names.spell(marker)} = '{value}'"
        )
        conditions.append(f"{party} NOT IN ({ours})")
    return f"SELECT {', '.join(columns)}\nFROM {' '.join(tables)}\nWHERE {' AND '.join(conditions)}"


def _revenue(layout: Layout, policies: Policies) -> tuple[str, list[str]]:
    """A line's net revenue in cents, and the joins that it needs."""
    names, ledger = names_of(layout), layout.live
    net, joins = names.column("amount", ledger.variant), []
    for kind in policies.revenue:
        column = names.spell(f"{kind} amount")
        net += f" {'+' if ADJUSTMENTS[kind] > 0 else '-'} coalesce({column}, 0)"
        if ledger.adjustments is Adjustments.COLUMNS:
            continue
        rows = names.beside(ledger.system, kind)
        if ledger.adjustments is Adjustments.ROWS:
            rows = names.beside(ledger.system, "adjustment")
            rows += f" WHERE {names.spell('kind')} = '{kind}'"
        own = f"SELECT {names.line_key}, {names.spell('amount')} AS {column} FROM {rows}"
        joins.append(f"LEFT JOIN ({own}) USING ({names.line_key})")
    return (net if ledger.in_cents else f"round(100 * ({net}))"), joins


def _attribute(attribute: int, layout: Layout, policies: Policies) -> str:
    """Each key of a dimension, with its current value of an attribute."""
    names, owner = names_of(layout), OWNERS[attribute]
    key, rows = names.dimension_keys[owner], names.dimensions[owner]
    if attribute == DISPUTED_ATTRIBUTE:
        merged = f"(FROM {names.profiles} WHERE {names.spell('source')} = '{policies.source}')"
        rows = merged if layout.merges_sources else names.source(policies.source)
    elif owner == PARTY:
        current = _CURRENT[layout.history].format(mark=names.mark(layout.history), key=key)
        rows = f"(FROM {rows}{current})"
    if layout.snowflaked[attribute]:
        rows += f" JOIN {names.lookups[attribute]} USING ({names.lookup_keys[attribute]})"
    return f"SELECT {key}, lower(trim({names.labels[attribute]})) AS a{attribute} FROM {rows}"
