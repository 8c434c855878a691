"""Let a trained keeper decide what your own agent forgets. It runs on NumPy alone.

jc-envs train keeper LongMemEval-v0 --out keeper.zip
python examples/keep_in_my_agent.py keeper.zip
"""

import sys

from jc_envs import Record
from jc_envs.keeping import BoundedStore

CHAT = [
    "user: Can you suggest a quick dinner?",
    "assistant: Try pasta with garlic, olive oil and chili. It takes about fifteen minutes.",
    "user: Thanks, that sounds great!",
    "user: I moved to Lisbon last March, and I started a job at a bakery two weeks ago.",
    "assistant: Congratulations! Here are some ways to settle in: join a club, or take a class.",
    "user: What else could I cook?",
    "user: My sister Ana had her baby on June 3, so I booked a flight yesterday.",
    "assistant: That is wonderful news. Would you like some ideas for a gift?",
]


def main(keeper: str) -> None:
    store = BoundedStore(capacity=50, keeper=keeper)
    database: dict[str, str] = {}  # It stands for your agent's own storage.
    for number, text in enumerate(CHAT):
        record = Record(f"turn-{number}", text)
        database[record.id] = text
        for evicted in store.add(record):
            del database[evicted.id]
    print(*database.values(), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "first-person")
