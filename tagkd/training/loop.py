"""The one training loop: steps, validation, selection, checkpoints and stops."""

import dataclasses
import functools
import math
import signal
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import tqdm

from tagkd.core.console import log, progress
from tagkd.core.errors import DivergedError, Interrupted
from tagkd.runs import hosts
from tagkd.training import checkpoints, collectives, parallel, runtime, signals
from tagkd.training.journal import Journal, Point
from tagkd.training.parallel import Tree
from tagkd.training.settings import TrainSettings
from tagkd.training.steps import Control, Objective, Sums, TrainState, TrainStep

Batches = Sequence[Callable[[], Tree]]  # Each builds arrays [rows, ...] when its turn comes.

_POINTS_PER_EPOCH = 10
_STEPS_PER_MEETING = 8  # Of several processes. A meeting makes the devices wait.


class Validation(NamedTuple):
    """What was found of one epoch's parameters."""

    measures: Point  # They go on the curve. One of them is "score".
    outputs: Any = None  # Whatever the caller would otherwise compute again for the best epoch.


@dataclasses.dataclass(frozen=True)
class Task:
    """What to train."""

    objective: Objective
    params: Tree
    constants: Tree  # Passed to the objective, and never updated.
    epoch: Callable[[int], Batches]  # Must give the same batches whenever it is asked.
    examples: int  # In one epoch.
    # Measures parameters after each epoch. Those with the highest "score" are kept; without
    # this function, the last ones are.
    validate: Callable[[Tree], Validation] | None = None


def shuffled_epochs(
    make_batch: Callable[[np.ndarray], Tree], count: int, batch_size: int, seed: int
) -> Callable[[int], Batches]:
    """A `Task.epoch` over `count` examples. All batches have one shape, and so one compilation.

    The examples that would not fill a last batch are left out, and differ from epoch to epoch.
    """
    size = min(batch_size, count)

    def epoch(number: int) -> Batches:
        order = np.random.default_rng([seed, number]).permutation(count)[: count - count % size]
        return [functools.partial(make_batch, indices) for indices in order.reshape(-1, size)]

    return epoch


@dataclasses.dataclass
class History:
    """How far a training has come. With the arrays, it is all that resuming needs."""

    step: int = 0
    epoch: int = 0
    batch: int = 0  # Of this epoch, the next to be used.
    examples: int = 0
    best_score: float | None = None
    best_epoch: int = 0
    curve: list[Point] = dataclasses.field(default_factory=list)
    # The summed loss and the examples of each step that is not yet on the curve.
    window: list[tuple[float, int]] = dataclasses.field(default_factory=list)
    timed_examples: int = 0
    timed_seconds: float = 0.0

    @property
    def examples_per_second(self) -> float | None:
        """Real examples over synchronised step time, without the step that compiles."""
        return self.timed_examples / self.timed_seconds if self.timed_seconds else None


class Fitted(NamedTuple):
    """The outcome of a training."""

    params: Any  # After the best epoch.
    history: History
    outputs: Any  # Of that epoch's `Validation`, or None if the training has resumed since.


def fit(task: Task, settings: TrainSettings, seed: int, journal: Journal | None = None) -> Fitted:
    """Trains, or resumes training.

    Raises:
        DivergedError: If a loss or a gradient is not finite.
        Interrupted: On SIGTERM or Ctrl-C, once a checkpoint is saved.
    """
    journal = journal or Journal()
    trainer = Trainer(task, settings, seed, journal)
    history = trainer.history
    with progress(journal.name, settings.epochs * task.examples, "photos", history.examples) as bar:
        while history.epoch < settings.epochs:
            # A teacher may take long over this. Nothing is unsaved, so a signal need not wait.
            batches = task.epoch(history.epoch)
            with signals.deferred_stop() as stop:
                _finish_epoch(trainer, batches, stop, bar)
            if stop:  # In the instant after the last check: pass it on to whoever handles it now.
                signal.raise_signal(stop[0])
    return Fitted(trainer.best_params, history, trainer.best_outputs)


class Trainer:
    """The device state of one training, and the steps that are still running on it."""

    def __init__(self, task: Task, settings: TrainSettings, seed: int, journal: Journal):
        self.settings = settings
        self.journal = journal
        self.history = History()
        self.best_params = task.params
        self.best_outputs: Any = None
        self._validate = task.validate
        self._seed = seed
        self._running: list[Sums] = []
        self._clock: float | None = None  # None until the first step has compiled.

        step = TrainStep(task.objective, settings.weight_decay, settings.max_gradient_norm)
        self._step = parallel.pmap(step, donate=(0,), team=True)
        self._constants = parallel.lend(task.constants)
        shapes = jax.eval_shape(step.init, task.params)
        state = self._resume(shapes) or _first_state(task.params, shapes)
        self._state: TrainState = parallel.replicate(state)

    def _resume(self, shapes: TrainState) -> TrainState | None:
        """Takes over the history and the best parameters of any checkpoint, and gives its state."""
        folder = self.journal.checkpoints
        like = {"state": shapes, "best": shapes.params}
        saved = checkpoints.restore(folder, like) if folder else None
        if saved is None:
            return None
        self.history = History(**saved.notes)
        self.best_params = saved.arrays["best"]
        self.journal.write_curve(self.history.curve)  # No step may be left to do that.
        log.info("%s: resuming after step %d", self.journal.name, self.history.step)
        return saved.arrays["state"]

    def step(self, batch: Tree, done: float) -> None:
        """Starts a step. The one before it is collected meanwhile, so the devices never wait."""
        is_first = self._clock is None
        rows = len(jax.tree.leaves(batch)[0])
        if is_first:
            self._warn_of_idle_devices(rows)
        control = Control(
            seed=np.int32(self._seed),
            step=np.int32(self.history.step),
            rows=np.int32(rows),
            progress=np.float32(done),
            learning_rate=np.float32(self.settings.rate_at(done)),
        )
        controls = jax.tree.map(lambda x: np.full(len(parallel.devices()), x), control)
        sharded = parallel.shard_in_team(batch, self.settings.accumulate)
        arguments = (self._state, self._constants, sharded, controls)
        if is_first:  # So that the compiler's memory and the step's are not held at once.
            parallel.compile_ahead(self._step, *arguments)
            runtime.release_freed_memory()
        self._state, sums = self._step(*arguments)
        self._running.append(sums)
        self.history.step += 1
        self.collect(leave=0 if is_first else 1)

    def _warn_of_idle_devices(self, rows: int) -> None:
        microbatches = len(parallel.team_devices()) * self.settings.accumulate
        if rows < microbatches:
            log.warning(
                "%s: a batch has %d rows for %d devices and parts; raise batch_size to use all",
                self.journal.name,
                rows,
                microbatches,
            )

    def collect(self, leave: int = 0) -> None:
        """Waits for all but the last `leave` steps, and stops if one of them was not finite."""
        history = self.history
        while len(self._running) > leave:
            sums = jax.tree.map(lambda x: x.item(), parallel.unreplicate(self._running.pop(0)))
            if not (math.isfinite(sums.loss) and math.isfinite(sums.gradient_norm)):
                raise self._diverged(history.step - len(self._running))
            history.window.append((sums.loss, sums.examples))
            history.examples += sums.examples
            now = time.perf_counter()
            if self._clock is not None:
                history.timed_examples += sums.examples
                history.timed_seconds += now - self._clock
            self._clock = now

    def _diverged(self, step: int) -> DivergedError:
        message = (
            f"{self.journal.name}: the loss or its gradient is not finite at step {step}; "
            "try a lower learning rate"
        )
        folder = self.journal.checkpoints
        if folder and checkpoints.exist(folder):
            message += f"; the last good checkpoint is in {folder}"
        return DivergedError(message)

    def restart_clock(self) -> None:
        """Leaves the time since the last step out of the rate."""
        if self._clock is not None:
            self._clock = time.perf_counter()

    def record(self, epoch: float, validate: bool) -> None:
        """Adds a point to the curve. With `validate`, keeps the parameters if they are best."""
        self.collect()
        history = self.history
        loss, examples = np.sum(history.window, axis=0)
        history.window = []
        point = {"step": history.step, "epoch": epoch, "loss": float(loss / max(examples, 1))}
        if validate:
            measures = self._keep_if_best(round(epoch))
            point |= {f"validation_{name}": value for name, value in measures.items()}
        history.curve.append(point)
        self.journal.write_curve(history.curve)
        self.restart_clock()

    def _keep_if_best(self, epoch: int) -> Point:
        """Returns what validation measures. Without it, the newest parameters are the best."""
        runtime.release_freed_memory()
        params = parallel.unreplicate(self._state.params, copy=False)
        validation = self._validate(params) if self._validate else Validation({})
        history = self.history
        if history.best_score is None or validation.measures["score"] > history.best_score:
            del self.best_params  # First, so that there are never two.
            self.best_params = jax.tree.map(np.array, params)
            self.best_outputs = validation.outputs
            history.best_epoch = epoch
            history.best_score = validation.measures.get("score")
        runtime.release_freed_memory()
        return validation.measures

    def save(self) -> None:
        """Writes a checkpoint, if there is a folder for one and every step so far was finite."""
        self.collect()
        if self.journal.checkpoints:
            state = parallel.unreplicate(self._state, copy=False)
            if all(np.isfinite(x).all() for x in jax.tree.leaves(state.params)):
                arrays = {"state": state, "best": self.best_params}
                notes = dataclasses.asdict(self.history)
                checkpoints.save(self.journal.checkpoints, self.history.step, arrays, notes)
                runtime.release_freed_memory()
        self.restart_clock()


def _first_state(params: Tree, shapes: TrainState) -> TrainState:
    """Built on the host: Adam's state is all zeros, which cost no memory until they are used."""
    return TrainState(params, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes.optimizer))


def _finish_epoch(trainer: Trainer, batches: Batches, stop: list[int], bar: tqdm.tqdm) -> None:
    """Takes the epoch's remaining steps, and saves at its end unless it is the last."""
    history = trainer.history
    settings = trainer.settings
    epoch = history.epoch
    steps_per_point = math.ceil(len(batches) / _POINTS_PER_EPOCH)
    steps_per_meeting = _STEPS_PER_MEETING if collectives.team_size() > 1 else 1
    last_saved = time.monotonic()
    trainer.restart_clock()
    for index in range(history.batch, len(batches)):
        done = (epoch + (index + 0.5) / len(batches)) / settings.epochs
        with hosts.in_step():
            trainer.step(batches[index](), done)
        taken = index + 1
        ends_epoch = taken == len(batches)
        if ends_epoch:
            history.epoch += 1
            history.batch = 0
        else:
            history.batch = taken
        if ends_epoch or taken % steps_per_point == 0:
            trainer.record(epoch + taken / len(batches), validate=ends_epoch)
            bar.set_postfix(loss=f"{history.curve[-1]['loss']:.3f}", refresh=False)
        bar.update(min(history.examples, bar.total) - bar.n)

        if ends_epoch:
            _save_if_wanted(trainer, stop, is_due=history.epoch < settings.epochs)
        elif history.step % steps_per_meeting == 0:
            is_due = time.monotonic() - last_saved >= settings.checkpoint_seconds
            if _save_if_wanted(trainer, stop, is_due):
                last_saved = time.monotonic()


def _save_if_wanted(trainer: Trainer, stop: list[int], is_due: bool) -> bool:
    """Saves if any process is due to, or has a stop signal; after a signal, all of them stop."""
    wishes = hosts.gather("saving", {"signal": max(stop, default=0), "is_due": is_due})
    signal_number = max(wish["signal"] for wish in wishes)
    saves = bool(signal_number) or any(wish["is_due"] for wish in wishes)
    if saves:
        trainer.save()
    if signal_number:
        message = f"{trainer.journal.name}: stopped after step {trainer.history.step}"
        if trainer.journal.checkpoints:
            message += " and saved; the same command resumes"
        raise Interrupted(message, signal_number)
    return saves
