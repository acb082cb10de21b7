"""The `bids_app` command. Each level is imported only when it runs, so that `--help` is quick."""

import logging
import os
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from bids_app.cli.parser import parse, repeated
from bids_app.errors import BidsAppError
from bids_app.runner.allocation import allocated_cpus, allocated_memory_gb
from bids_app.runner.workers import Workers
from bids_app.settings import (
    AnalysisSettings,
    Contrast,
    ExperimentSettings,
    GroupSettings,
    LabelledDataset,
    NormSettings,
    ParticipantSettings,
    Resources,
    SlurmSettings,
    TrainingSettings,
)

log = logging.getLogger("bids_app")


def main(arguments: list[str] | None = None) -> int:
    if not log.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(levelname)s: %(message)s"))
        log.addHandler(handler)
        log.setLevel(logging.INFO)
    try:
        with _borrowed_process():
            return _run(parse(arguments))
    except BidsAppError as error:
        log.error("%s", error)
        return error.exit_code
    except OSError as error:
        log.error("%s", error)
        return 1
    except KeyboardInterrupt:
        log.error("Interrupted. Run the same command to continue")
        return 130


@contextmanager
def _borrowed_process() -> Iterator[None]:
    """SIGTERM unwinds, so that scratch is cleared. A Python caller gets its handler and its environment back."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            undo.callback(signal.signal, signal.SIGTERM, usual or signal.SIG_DFL)
        undo.callback(os.environ.update, dict(os.environ))
        undo.callback(os.environ.clear)
        yield


def _run(options: Namespace) -> int:
    resources = Resources(
        cpus=options.nprocs or allocated_cpus(),
        threads=options.omp_nthreads,
        memory_gb=options.mem_gb or allocated_memory_gb(),
        device=options.device,
        work_dir=options.work_dir,
    )
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(min(resources.threads or resources.cpus, resources.cpus))
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"  # ANTs repeats itself only on one thread

    if options.compile:
        from bids_app.runner.compilation import compile_loops

        return compile_loops()
    if options.demo:
        from bids_app.cli.demo import run_demo

        return run_demo(options.demo, resources)
    if options.dry_run:
        from bids_app.runner.inventory import take_stock

        return take_stock(_participant_settings(options, resources))
    if options.slurm:
        from bids_app.runner.slurm import write_slurm_scripts

        return write_slurm_scripts(_participant_settings(options, resources), _slurm_settings(options))
    if options.level == "participant":
        with closing(Workers()) as workers:
            from bids_app.runner.participant import run_participants

            return run_participants(_participant_settings(options, resources), workers)
    if options.level == "group":
        from bids_app.runner.group import run_group

        return run_group(_group_settings(options))
    if options.level == "experiment":
        from bids_app.experiment.run import run_experiment

        return run_experiment(ExperimentSettings(_training_settings(options), options.train_site, *_contrasts(options)))
    from bids_app.training.outcome import report
    from bids_app.training.run import train

    report(train(_training_settings(options)))
    return 0


def _participant_settings(options: Namespace, resources: Resources) -> ParticipantSettings:
    return ParticipantSettings(
        options.bids_dir,
        options.output_dir,
        resources,
        subjects=_labelled("sub-", options.participant_label),
        sessions=_labelled("ses-", options.session_label),
        validate=not options.skip_bids_validation,
        models=tuple(options.model or ()),
        normalisation=options.normalisation,
        surfaces=not options.no_surfaces,
        atlases=tuple(options.atlas),
        export_dir=options.export_freesurfer,
        output_spaces=tuple(dict.fromkeys(options.output_spaces)),
        fs_subjects_dir=options.fs_subjects_dir,
        filter_file=options.bids_filter_file,
        corrections=tuple(options.derivatives),
        lesions=tuple(dict.fromkeys(options.lesions)),
        raters=tuple(options.raters),
        verbose=options.verbose,
    )


def _slurm_settings(options: Namespace) -> SlurmSettings:
    per_job = {"slurm", "slurm_image", "nprocs", "omp_nthreads", "mem_gb", "work_dir"}
    paths = [options.bids_dir, options.fs_subjects_dir, options.bids_filter_file, *(options.model or ())]
    paths += [Path(own).parent for own in options.atlas if Path(own).is_absolute()]
    return SlurmSettings(
        repeated(options, "participant", without={*per_job, "participant_label"}),
        repeated(options, "group", without={*per_job, "device"}),
        [path for path in (*paths, *options.raters, *options.derivatives) if path],
        options.slurm_image,
        options.mem_gb,
    )


def _group_settings(options: Namespace) -> GroupSettings:
    analysis = AnalysisSettings(
        options.analysis,
        _contrasts(options),
        options.formula,
        tuple(options.covariates),
        options.site_column,
        harmonise_on=tuple(options.harmonise_on or ()),
        where=options.where,
        subjects=_labelled("sub-", options.participant_label),
        sessions=_labelled("ses-", options.session_label),
        include=tuple(options.include),
        vertexwise=options.vertexwise,
        fwhm=AnalysisSettings.fwhm if options.fwhm is None else options.fwhm,
        permutations=options.permutations or AnalysisSettings.permutations,
    )
    return GroupSettings(
        options.bids_dir,
        options.output_dir,
        analysis,
        options.norms and NormSettings(options.norms[0], options.norms[1], options.site_column),
        ratings=options.ratings,
        allow_mixed_versions=options.allow_mixed_versions,
        filter_file=options.bids_filter_file,
        work_dir=options.work_dir,
    )


def _training_settings(options: Namespace) -> TrainingSettings:
    from bids_app.networks.cards import card_to_fine_tune

    datasets = [(options.bids_dir, options.labels), *(options.add_dataset or ())]
    parent = card_to_fine_tune(options.task, options.model or ()) if options.model or options.fine_tune else None
    return TrainingSettings(
        options.task or "anatomy",
        tuple(LabelledDataset(*folders) for folders in datasets),
        options.output_dir,
        subjects=_labelled("sub-", options.participant_label),
        validation=_labelled("sub-", options.validation_label),
        validate=not options.skip_bids_validation,
        label_maps=options.label_maps,
        lesion_shapes=options.lesion_shapes,
        start_from=parent,
        credits=tuple(options.credit or ()),
        normalisation=options.normalisation,
        recipe=options.recipe,
        width=options.width or TrainingSettings.width,
        minutes=options.minutes or TrainingSettings.minutes,
        steps=options.steps,
        learning_rate=options.learning_rate,
        seed=abs(options.seed or 0),
        device=options.device,
    )


def _contrasts(options: Namespace) -> tuple[Contrast, ...]:
    return tuple(Contrast(term, tuple(levels)) for term, *levels in options.contrast or ())


def _labelled(prefix: str, labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(prefix + label.removeprefix(prefix) for label in labels)
