"""Training a loaded graph."""

import sys
from collections.abc import Callable

from cotangent._array import Feeds, feeds_to_core
from cotangent._graph import Graph, Names, Path
from cotangent._native import Error, core

Figures = dict[str, float]


class Trainer:
    """Trains a graph's weights in place. What is not given stays as the graph records it."""

    def __init__(
        self,
        graph: Graph,
        loss: Names | None = None,
        updater: str | None = None,
        learning_rate: float | None = None,
        *,
        device: str = "cpu",
        threads: int = 0,
        warmup: int | None = None,
        cosine: int | None = None,
        momentum: float | None = None,
        l1: float | None = None,
        l2: float | None = None,
        weight_decay: float | None = None,
        clip_norm: float | None = None,
        clip_value: float | None = None,
        accumulate: int | None = None,
        summed_loss: bool = False,
        compute_type: str | None = None,
    ) -> None:
        """`updater` is a name such as "sgd" or "adamw". An untrained graph gets Adam.

        The settings are those of `cotangent train`. The rate rises from 0 over the first `warmup`
        updates, and falls to 0 at update `cosine`.
        """
        if loss is None and not graph.losses and any(kind.shape for kind in graph.outputs.values()):
            raise Error("the graph stores no loss, and its output is no scalar. Name the loss.")
        changes = core.SettingChanges()
        changes.updater, changes.learning_rate = updater, learning_rate
        changes.warmup, changes.cosine, changes.momentum = warmup, cosine, momentum
        changes.l1, changes.l2, changes.weight_decay = l1, l2, weight_decay
        changes.clip_norm, changes.clip_value = clip_norm, clip_value
        changes.accumulate, changes.summed_loss = accumulate, summed_loss
        changes.compute_type = compute_type
        losses = graph._losses(loss)
        self._trainer = core.Trainer.make(graph._graph, losses, changes, device, threads)

    @property
    def steps_taken(self) -> int:
        return self._trainer.steps_taken()

    @property
    def epochs_done(self) -> int:
        return self._trainer.epochs_done()

    def step(self, batch: Feeds) -> float:
        """Returns the loss from before the step. If it raises, nothing has changed."""
        return self._trainer.step(feeds_to_core(batch))

    def fit(
        self,
        data: Feeds,
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        shuffle: bool | None = None,
        seed: int | None = None,
        drop_last: bool | None = None,
        validation: Feeds | None = None,
        patience: int | None = None,
        checkpoint: Path | None = None,
        checkpoint_steps: int = 0,
        checkpoint_epochs: int = 0,
        checkpoint_seconds: float = 60,
        keep: int = 0,
        only_changes: bool | None = None,
        restart: bool = False,
        history_file: Path | None = None,
        tensorboard: Path | None = None,
        show_progress: bool = True,
        on_epoch: Callable[[Figures], bool | None] | None = None,
    ) -> list[Figures]:
        """Trains for that many more epochs, and returns the figures of all epochs so far.

        The arrays are not copied, so they may be memory maps. `on_epoch` stops the run by returning
        True. Ctrl-C saves the checkpoint, if there is one, and raises KeyboardInterrupt. The same
        call goes on from there; only `restart` replaces an unfinished run.
        """
        options = core.FitOptions()
        options.epochs, options.batch_size = epochs, batch_size
        options.shuffle, options.seed, options.drop_last = shuffle, seed, drop_last
        options.show_progress = show_progress
        if patience is not None:
            options.set_patience(patience)
        if checkpoint is not None:
            saving = options.checkpoints
            saving.file, saving.restart, saving.only_changes = checkpoint, restart, only_changes
            saving.every_steps, saving.every_epochs = checkpoint_steps, checkpoint_epochs
            saving.every_seconds, saving.keep_last = checkpoint_seconds, keep
        if history_file is not None:
            options.history_file = history_file
        if tensorboard is not None:
            options.set_tensorboard(tensorboard)
        sys.stdout.flush()
        history, interrupted = self._trainer.fit(
            feeds_to_core(data),
            feeds_to_core(validation),
            options,
            lambda figures: bool(on_epoch and on_epoch(figures)),
        )
        if interrupted:
            raise KeyboardInterrupt
        return history
