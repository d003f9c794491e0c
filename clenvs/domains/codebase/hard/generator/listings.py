"""The functions of a list of records, in the notation of ``logic``."""

from clenvs.domains.codebase.hard.generator.logic import kind

_SELECTIONS = """
current_$es live_$es
The $es that reports take into account.
return [
    $e
    for $e in $es
    if $age $under $period or $flag
]

reportable_$es listed_$es
The $es that are reported.
kept = []
for $e in $es:
    if $check(ctx, $e) $both $count $over $batch:
        kept.append($e)
return kept

featured_$es shortlisted_$es
The $es that make the first page.
ranked = sorted($es, key=lambda $e: $amount, reverse=$truth)
return ranked[: $page]

material_$es relevant_$es
The $es that matter to the accounts.
threshold = $limit
return [$e for $e in $es if $base(ctx, $e) $over threshold]
"""

_ORDERS = """
sort_$es arrange_$es
The $es in the order of the listing.
def key($e):
    return $amount, $e["id"]
return sorted($es, key=key, reverse=$truth)

queue_$es schedule_$es
The $es in the order in which they are worked on.
ordered = sorted($es, key=lambda $e: $age, reverse=$truth)
ahead = [$e for $e in ordered if $count $over $batch]
return ahead + [$e for $e in ordered if $e not in ahead]

rank_$es prioritise_$es
The $es by rank.
values = {$e["id"]: $base(ctx, $e) for $e in $es}
return sorted($es, key=lambda $e: values[$e["id"]], reverse=$truth)
"""

_AGGREGATES = """
${es}_turnover ${es}_volume
The turnover of some $es.
turnover = 0
for $e in $es:
    turnover += $total(ctx, $e)
return $round_to(turnover, $step)

${es}_benchmark ${es}_yardstick
The figure against which some $es are compared.
if not $es:
    return 0
values = [$base(ctx, $e) for $e in $es]
return $pick(values) $plus $fee

${es}_average ${es}_mean_value
The value of a typical $e.
if not $es:
    return 0
whole = sum($amount for $e in $es)
return $share_of(whole, len($es))

${es}_balance ${es}_position
The balance over some $es.
balance = 0
for $e in $es:
    if $count $over $batch:
        balance = balance + $amount
    else:
        balance = balance $plus $charge(ctx, $e)
return balance

${es}_overhead ${es}_running_cost
The overhead of some $es.
charges = sum($charge(ctx, $e) for $e in $es)
return charges $plus $fee * len($es)
"""

_BREAKDOWNS = """
${es}_by_age ${es}_ageing
Amounts of $es, by their age.
buckets = {"recent": 0, "older": 0}
for $e in $es:
    bucket = "recent" if $age $under $period else "older"
    buckets[bucket] += $amount
return buckets

${es}_by_size ${es}_size_mix
Charges on $es, by their size.
buckets = {}
for $e in $es:
    bucket = "bulk" if $count $over $batch else "single"
    buckets[bucket] = buckets.get(bucket, 0) + $charge(ctx, $e)
return buckets

${es}_by_group ${es}_group_figures
One amount for each group of $es.
groups = {}
for $e in $es:
    groups.setdefault(str($grade(ctx, $e)), []).append($amount)
return {group: $pick(values) for group, values in groups.items()}
"""

LIST_KINDS = {
    "select": kind("queries", "ctx, $es", 2, _SELECTIONS),
    "arrange": kind("queries", "ctx, $es", 1, _ORDERS),
    "aggregate": kind("reports", "ctx, $es", 2, _AGGREGATES),
    "breakdown": kind("reports", "ctx, $es", 1, _BREAKDOWNS),
}
