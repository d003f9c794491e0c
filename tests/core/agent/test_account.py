import clenvs
from tests import toys


def test_every_arm_and_chunk_of_a_run_shares_one_account():
    accounts = []

    class Paying(toys.First):
        def __init__(self, observation_space, action_space, seed, account):
            super().__init__(observation_space, action_space, seed)
            accounts.append(account)

    for _ in range(2):
        clenvs.evaluate(toys.BARE, Paying, 2, batch_size=1, env_kwargs={"schedule": "short"})
    assert [account is accounts[0] for account in accounts] == [True] * 4 + [False] * 4
