"""What a store keeps of a pair's spending, so that a budget holds over all of its commands."""

import pickle
from collections.abc import Iterable

from clenvs.core.agent.account import WHOLE, Account, Allowance
from clenvs.suite import tables
from clenvs.suite.plan import Pair
from clenvs.suite.store import Key, Store

ACCOUNT = "account"  # the name of the checkpoint that a pair's jobs share


def stored_account(store: Store, key: Key) -> Account:
    """A pair's account. One that is damaged is made again from the costs of the stored rows."""
    if saved := store.checkpoint(key, ACCOUNT):
        account: Account = pickle.loads(saved)
        return account
    return Account(_spent_on_rows(store, key) if ACCOUNT in store.checkpoints(key) else {})


def save_account(store: Store, key: Key, account: Account) -> None:
    if account != Account():
        store.save_checkpoint(key, ACCOUNT, pickle.dumps(account))


def join_accounts(store: Store, key: Key, sources: Iterable[Store]) -> None:
    """Bring a pair's account up to the rows that it has from other stores, however often."""
    if others := [
        stored_account(each, key) for each in sources if ACCOUNT in each.checkpoints(key)
    ]:
        account = stored_account(store, key)
        for name, amount in _spent_on_rows(store, key).items():
            account.spent[name] = max(amount, account.spent.get(name, 0))
        for other in others:
            account.answers |= other.answers
        save_account(store, key, account)


def allowance(whole: Store, shard: Store, pair: Pair, worlds: set[int]) -> Allowance:
    """What a shard may spend on these worlds of a pair: their share of those still to be played."""
    if "account" not in pair.factory.run_keywords:
        return WHOLE
    lacking = [{*pair.env.seeds.tolist()} - whole.seeds(pair.key, arm) for arm in pair.arms]
    share = sum(len(each & worlds) for each in lacking) / max(1, sum(map(len, lacking)))
    spent = stored_account(whole, pair.key).spent
    return Allowance(share, spent, _spent_on_rows(shard, pair.key, whole))


def _spent_on_rows(store: Store, key: Key, also_in: Store | None = None) -> dict[str, float]:
    spent = {"tokens": 0.0, "dollars": 0.0}
    for arm in ("stateful", "stateless"):
        worlds = (also_in or store).seeds(key, arm)
        for job in store.jobs(key, arm):
            for row in tables.read(job["costs"], ["seed", "name", "amount"]).to_pylist():
                if row["name"] in spent and row["seed"] in worlds:
                    spent[row["name"]] += row["amount"] or 0
    return spent
