"""A memory and an actor for lab's Doors, whose failures have causes that a test spells out."""

from lab import DOORS, fault

from jc_envs import Origin, Record


def ids_in(text):
    return [set(group.split()) for group in text.split(",") if group]


class Shelf:
    """Shows 20 innocent records, and then the named ones, which rank last."""

    def __init__(self, planted="A B"):
        self.ids = [f"n{number}" for number in range(20)] + planted.split()

    def learn(self, episodes):
        pass

    def recall(self, task):
        return [Record(id, f"[red]\x1b[2J{id}", relevance=-i) for i, id in enumerate(self.ids)]

    def provenance(self):
        yield Origin("root", "trajectory", "the first", round=1)
        yield Origin("middle", "trajectory", "the second", shown=("root",), round=2)
        yield Origin("A", "abstraction", "A", sources=("middle",), round=2)


class Misled:
    """Takes the right door if it sees every needed record, and no whole cause."""

    def __init__(self, causes, needed="n3 n11 n17"):
        self.causes, self.needed = causes, needed

    def __call__(self, observation, history, seed):
        shown = {record.id for record in observation["memory"]}
        misled = any(cause <= shown for cause in ids_in(self.causes))
        right = DOORS[int(observation["task"][-3:-1]) % 3]
        if fault("moody"):
            return "a door that is not there"
        return right if set(self.needed.split()) <= shown and not misled else "none"


both = Misled("A B")
