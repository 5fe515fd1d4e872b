"""The fields of the configs for a ruler and for its students. Importing this needs no JAX."""

from rmdc.boards import settings as boards
from rmdc.errors import InputError
from rmdc.settings import Settings, option, setting
from rmdc.training.optimiser import OptimiserSettings
from rmdc.training.settings import RunSettings

SETS = ("validation", "test", "weak", "target")
TEACHERS = ("gold", "hand", "learned", "none")
_TARGETS = ("one_step", "kstep")
_SHARE: dict = dict(least=0, most=1)


class PuzzleSettings(Settings):
    """The part of the `data` section that a ruler and a student share."""

    family: str = setting("sudoku", "The problem, as `rmdc generate` names it.")
    rule: str = setting(
        "given", "The network's groups: given, induced from solved boards, or a named problem's."
    )
    seed: int = setting(0, "The seed of the puzzles and their orders.", least=0, most=2**32 - 1)
    train_size: int = setting(4000, "The solved puzzles for training or induction.", least=1)
    min_guesses: int = setting(4, "A puzzle takes exact search this many guesses.", least=0)
    split_puzzles: bool = option(
        True, "Whether boards of side 5 to 7 are split by puzzle too, up to symmetry.", former=False
    )


class DataSettings(PuzzleSettings):
    orders: int = setting(4, "Random orders of each puzzle, or 0 for the canonical one.", least=0)
    target: str = setting(
        "kstep", "The legal sets now, or at the fixpoint of naked singles.", choices=_TARGETS
    )
    off_path_share: float = setting(0.25, "The share of states with a wrong value.", **_SHARE)
    weak_clues: int = setting(28, "The weak set is filled up to this many clues.", least=0)
    target_climb: int = setting(200, "The rounds of hill climbing for the target set.", least=0)


class ModelSettings(Settings):
    block: str = setting(
        "equivariant", "The network that is applied.", choices=("equivariant", "transformer")
    )
    width: int = setting(16, "The length of a state's vectors.", least=1)
    heads: int = setting(4, "The transformer's attention heads.", least=1)
    fast_steps: int = setting(6, "The updates of the fast state in one transition.", least=1)
    transitions: int = setting(16, "The most transitions that one board gets.", least=1)
    noise: str = setting(
        "none",
        "What training samples the noise from. Inference never samples the posterior.",
        choices=("none", "posterior", "prior"),
    )
    implementation: str = setting(
        "auto",
        "native is the equivariant block's fused kernel, which auto takes where it can.",
        choices=("auto", "flax", "native"),
    )


class TrainSettings(Settings):
    pool: int = setting(8, "The states that train side by side: the batch size.", least=1)
    kl: float = setting(0.0, "The weight of KL(posterior || prior).", least=0)
    pace: int = setting(
        2, "The rounds of singles that each transition is scored on, or 0 for all.", least=0
    )
    patience: float = setting(0.1, "The chance that a state with a wrong bit stays.", **_SHARE)
    linger: float = setting(0.6, "The chance that a finished state stays.", **_SHARE)


class SearchSettings(Settings):
    name: str = setting(
        "retry",
        "How the search turns scores into candidates.",
        choices=("threshold", "fallback", "calibrated", "retry", "ordering"),
    )
    budget: int = setting(400, "The calls of the ruler a puzzle, or 0 for no search.", least=0)
    threshold: float = setting(0.5, "A value that scores less is pruned.", **_SHARE)
    miss_rate: float = setting(
        0.01, "The share of boards on which `calibrated` may prune a true value.", **_SHARE
    )


class AdaptationSettings(Settings):
    transitions: int = setting(2, "The transitions before adapting. The last is adapted.", least=1)
    steps: int = setting(4, "The steps of descent on the slow state.", least=0)
    learning_rate: float = setting(1.0, "The longest step of that descent.", least=0)
    prior_scale: float = setting(1.0, "The scale of the prior on the state's offset.", least=1e-6)


class EvalSettings(Settings):
    parts: tuple[str, ...] = setting(
        ("consumers", "test", "weak", "target", "adaptation"),
        "The sets to score, the comparison of consumers, and test-time adaptation.",
        choices=(*SETS, "consumers", "adaptation"),
    )
    size: int = setting(600, "The puzzles in each set.", least=1)
    searched: int = setting(100, "How many of them the search and the adaptation get.", least=1)
    on_path: int = setting(600, "The probe's states on the way to a solution.", least=1)
    off_path: int = setting(400, "The probe's states with a wrong value.", least=0)
    calibration_size: int = setting(600, "The puzzles that calibrate a threshold.", least=1)
    tolerance: float = setting(0.05, "Transitions end when no score moves this much.", least=0)
    adaptation: AdaptationSettings


class RulerOptimiser(OptimiserSettings):
    learning_rate: float = 6e-3
    warmup_steps: int = 20


class RulerSettings(RunSettings):
    task: str = "rmdc.studies.ruler.task:build"
    steps: int = 10_000
    checkpoint_every: int = 2500
    log_every: int = 100
    optimiser: RulerOptimiser
    data: DataSettings
    model: ModelSettings
    train: TrainSettings
    decoder: SearchSettings
    eval: EvalSettings

    def __post_init__(self) -> None:
        if self.eval.off_path > self.eval.on_path:
            raise InputError(f"eval.off_path is at most eval.on_path, {self.eval.on_path}")
        if self.train.kl and self.model.noise != "posterior":
            raise InputError(
                f"train.kl={self.train.kl} needs model.noise=posterior: with "
                f"{self.model.noise!r} there is no posterior to hold to the prior"
            )


class StudentData(PuzzleSettings):
    train_size: int = 1000
    min_guesses: int = 0
    lessons: int = setting(2000, "The unsolved puzzles that the teacher labels.", least=1)
    clues: int = setting(27, "Minimal puzzles are filled up to this many clues.", least=0)


class TeacherSettings(Settings):
    name: str = setting(
        "hand", "The labels: solutions, exact legal sets, a ruler's or flat ones.", choices=TEACHERS
    )
    ruler: str = setting("runs/ruler/treatment/seed-0", "The run or weights file of `learned`.")
    target: str = setting("kstep", "The legal sets that `hand` gives.", choices=_TARGETS)
    rule: str = setting("", "The problem whose rule `hand` applies, if not the family's.")


class StudentTrain(Settings):
    pool: int = setting(8, "The puzzles that train side by side: the batch size.", least=1)
    window: int = setting(8, "The network's evaluations in one step.", least=1)
    stay: float = setting(0.5, "The chance that a puzzle stays a step more.", least=0, most=0.99)


class StudentDecoder(boards.PassSettings):
    budget: int = 128
    window: int = 8
    recurrences: int = 16


class StudentEval(Settings):
    size: int = setting(500, "The puzzles in each split.", least=1)
    splits: tuple[str, ...] = setting(
        ("test",), "The splits that are scored.", choices=("validation", "test")
    )
    cost: bool = option(True, "Whether the network's evaluations are reported.", former=False)
    hand_rule: bool = option(True, "Whether singles decode them too, as a control.", former=False)


class StudentOptimiser(OptimiserSettings):
    warmup_steps: int = 20


class StudentSettings(RunSettings):
    task: str = "rmdc.studies.ruler.teaching:build"
    steps: int = 800
    checkpoint_every: int = 800
    optimiser: StudentOptimiser
    data: StudentData
    teacher: TeacherSettings
    model: boards.ModelSettings
    train: StudentTrain
    decoder: StudentDecoder
    eval: StudentEval

    def __post_init__(self) -> None:
        if self.decoder.name == "backtracking":
            raise InputError("backtracking needs a conflict head, which soft labels do not train")
