"""Playing episodes with the model-free actor, and small envs that it was not developed on."""

from jc_envs import Episode, Record, Scene, Step, TaskEnv
from jc_envs.agents.model_free import CaseBasedActor
from jc_envs.agents.transcript import trajectory_text


def play(env, task_id, texts=(), actions=None, seed=0, limit=50):
    """One episode: of the given actions, or of the actor when it is shown these texts."""
    shown = tuple(Record(f"m{number}", text) for number, text in enumerate(texts))
    observation, info = env.reset(options={"task_id": task_id})
    records, steps, done = observation["memory"], [], False
    while not done and len(steps) < (limit if actions is None else len(actions)):
        seen = {**observation, "memory": observation["memory"] + shown}
        action = CaseBasedActor()(seen, steps, seed) if actions is None else actions[len(steps)]
        observation, _, done, _, info = env.step(action)
        steps.append(Step(seen["observation"], seen["actions"], action, valid=info["valid_action"]))
    outcome = observation["observation"], info["success"], info["score"]
    return Episode(task_id, task_id, observation["task"], tuple(steps), *outcome, records=records)


def solved(env, task_id):
    return play(env, task_id, actions=env.demonstrate(task_id))


def texts(episodes):
    return [trajectory_text(episode) for episode in episodes]


def actions_of(episode):
    return [step.action for step in episode.steps]


class Forge(TaskEnv):
    """``ore/buyer/pit``: dig the ore out of its pit, smelt it, and sell it to the buyer."""

    PITS = ("quarry", "cave", "creek", "ridge", "marsh", "dune")
    BUYERS = ("smith", "mason", "jeweller")

    def __init__(self, listed=True):
        super().__init__()
        self.listed = listed

    def list_tasks(self, split):
        ores = ("tin", "copper", "pale gold")
        return [f"{ore}/{who}/{pit}" for ore in ores for who in self.BUYERS for pit in self.PITS]

    def start(self, task_id):
        self.ore, self.buyer, self.pit = task_id.split("/")
        self.place, self.stage = "gate", "buried"
        view = f"Roads lead to the {', '.join((*self.PITS, 'furnace', *self.BUYERS))}."
        return f"Bring refined {self.ore} to the {self.buyer}.", self._scene(view)

    def act(self, action):
        if action not in self._actions():
            return self._scene("Eh?", valid=False)
        verb = action.split()[0]
        if verb == "walk":
            self.place = action.split()[-1]
            glint = self.place == self.pit and self.stage == "buried"
            return self._scene(f"You reach the {self.place}." + f" There is {self.ore}." * glint)
        if verb == "sell":
            won = self.stage == "smelt" and self.place == self.buyer
            return Scene("Sold.", success=won, done=True)
        self.stage = {"dig": "dig", "smelt": "smelt", "bury": "buried"}[verb]
        return self._scene(f"You {verb} the {self.ore}.")

    def demonstrate(self, task_id):
        ore, buyer, pit = task_id.split("/")
        return [
            *(f"walk to {pit}", f"dig {ore} from {pit}"),
            *("walk to furnace", f"smelt {ore} in furnace"),
            *(f"walk to {buyer}", f"sell {ore} to {buyer}"),
        ]

    def _actions(self):
        places = (*self.PITS, "furnace", *self.BUYERS)
        found = [f"walk to {place}" for place in places if place != self.place]
        if self.place == self.pit:
            verb = "dig {} from {}" if self.stage == "buried" else "bury {} in {}"
            found.append(verb.format(self.ore, self.pit))
        if self.stage == "dig" and self.place == "furnace":
            found.append(f"smelt {self.ore} in furnace")
        if self.stage != "buried" and self.place in self.BUYERS:
            found.append(f"sell {self.ore} to {self.place}")
        return found

    def _scene(self, text, valid=True):
        return Scene(text, self._actions() if self.listed else (), valid=valid)


class Lock(TaskEnv):
    """Every action is always listed, and only one order of them wins."""

    CODE = ("left", "left", "right", "left")

    def list_tasks(self, split):
        return ["lock"]

    def start(self, task_id):
        self.turns = ()
        return "Crack the safe.", Scene("A dial.", ("left", "right"))

    def act(self, action):
        self.turns += (action,)
        done = len(self.turns) == len(self.CODE)
        return Scene("Click.", ("left", "right"), success=self.turns == self.CODE, done=done)

    def demonstrate(self, task_id):
        return self.CODE
