"""The command line's options."""

import argparse
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any, get_args

from bids_app import __version__
from bids_app.cli.options import LevelParser
from bids_app.settings import (
    MAX_FWHM_MM,
    AnalysisSettings,
    Lesion,
    Normalisation,
    Recipe,
    Standardisation,
    Task,
    TrainingSettings,
    Unlike,
)

EXIT_CODES = {1: "a scan failed", 16: "invalid BIDS", 18: "nothing matched", 64: "usage"}


def build_parser() -> LevelParser:
    parser = LevelParser(
        prog="bids_app",
        usage="%(prog)s BIDS_DIR OUT {participant,group,train,experiment} [options]\n       %(prog)s --demo DIR",
        description="FreeSurfer-style labels, volumes, cortical thickness and surfaces from T1w scans, for multi-site "
        "studies; and white-matter lesions and glioma from FLAIR.",
        epilog=f"Exit codes: 0 done, {', '.join(f'{code} {meaning}' for code, meaning in EXIT_CODES.items())}.",
        allow_abbrev=False,
    )
    add = parser.for_levels()
    add("bids_dir", nargs="?", type=_path, metavar="BIDS_DIR", help="the dataset, which is only read")
    add("output_dir", nargs="?", type=_path, metavar="OUT", help="where results go")
    add("level", nargs="?", choices=("participant", "group", "train", "experiment"), help="what to do")
    add("--demo", type=_path, metavar="DIR", help="simulate a small study in DIR and process it")
    add("--compile", action="store_true", help="compile the loops now, which the first run would otherwise do")
    add("--version", action="version", version=f"bids_app {__version__}")
    add("--participant-label", "--participant_label", **_many("L"), help="only these subjects, with or without sub-")
    add("--nprocs", "--n_cpus", type=_positive(int), metavar="N", help="CPUs to use (default: those allocated)")
    add("--omp-nthreads", type=_positive(int), metavar="N", help="threads for each scan (default: the CPUs shared out)")
    add("--mem-gb", type=_positive(float), metavar="GB", help="memory to plan for; it limits the scans run at once")
    add("--device", choices=("auto", "cpu", "cuda"), default="auto", help="auto takes CUDA if torch can use it")
    add("-w", "--work-dir", type=_path, metavar="DIR", help="scratch space (default: the temporary folder)")
    add("--skip-bids-validation", "--skip_bids_validator", action="store_true", help="accept names that are not BIDS")
    add("-v", "--verbose", action="store_true", help="show Nipype's log and tracebacks")

    add = parser.for_levels("participant", "group")
    add("--session-label", "--session_label", **_many("L"), help="only these sessions, with or without ses-")
    add("--bids-filter-file", type=_path, metavar="JSON", help="only scans with these entities, under t1w and flair")

    add = parser.for_levels("participant", "train")
    add("--model", action="append", type=_path, metavar="DIR", help="a bundle to use, or to fine-tune; may be repeated")
    add("--normalisation", choices=(*get_args(Normalisation), "nyul"), help="default: the model's own")

    add = parser.for_levels("participant")
    add("--no-surfaces", action="store_true", help="build no meshes, and so give no area or vertex maps")
    add(
        "--atlas",
        type=_atlas,
        **_many("NAME|FILE"),
        help="also DKT, Destrieux, or an .annot or .label.gii on fsaverage",
    )
    add("--export-freesurfer", type=_path, metavar="DIR", help="also write a FreeSurfer subject folder for each scan")
    add(
        "--output-spaces",
        **_many("SPACE"),
        help="also resample to these TemplateFlow templates: NAME[:cohort-C][:res-N], fsaverage or fsLR[:den-D]",
    )
    add("--fs-subjects-dir", type=_path, metavar="DIR", help="compare with the recon-all results in DIR")
    add("--lesions", choices=get_args(Lesion), **_many("KIND"), help="also find wmh (white-matter lesions) or glioma")
    add("--raters", type=_path, **_many("DIR"), help="score the lesions against these masks, one folder a rater")
    add("--derivatives", type=_path, **_many("DIR"), help="use the corrected brain and lesion masks in DIR")
    add("--dry-run", action="store_true", help="list what would be done with each scan, and write nothing")
    add("--slurm", action="store_true", help="write a job array for the scans still to do to OUT/slurm")
    add("--slurm-image", type=_path, metavar="SIF", help="its Apptainer image (default: the one running, if any)")

    add = parser.for_levels("group", "experiment")
    add(
        "--contrast",
        nargs="+",
        action="append",
        metavar=("TERM", "A B"),
        help="a column, or an interaction such as dx:years, to test; with levels, A minus B; may be repeated",
    )

    add = parser.for_levels("group")
    add("--formula", metavar="TERMS", help="the model, such as 'dx * years + age + sex'; site and head size are added")
    add("--covariates", **_many("COLUMN"), help="also adjust for these; site is always in the model")
    add("--site-column", metavar="COLUMN", help="default: site")
    add("--analysis", metavar="NAME", help="keep this analysis beside the others, in OUT/group/NAME")
    add("--where", metavar="EXPRESSION", help="analyse only these scans, such as 'age >= 60'")
    add("--include", choices=get_args(Unlike), **_many("KIND"), help="also pool enhanced, coarse or lesioned scans")
    add("--vertexwise", action="store_true", help="also fit the model at each vertex of fsaverage5")
    add("--fwhm", type=float, metavar="MM", help=f"smoothing along the surface (default: {AnalysisSettings.fwhm:g})")
    add("--permutations", type=_positive(int), metavar="N", help=f"default: {AnalysisSettings.permutations}")
    add("--norms", nargs=2, metavar=("COLUMN", "LEVEL"), help="give each scan centiles among these controls")
    add("--harmonise-on", nargs=2, metavar=("COLUMN", "LEVEL"), help="fit ComBat on these scans only, such as controls")
    add("--ratings", type=_path, metavar="TSV", help="default: OUT/group/ratings.tsv")
    add("--allow-mixed-versions", action="store_true", help="pool results of different versions or models")

    add = parser.for_levels("train", "experiment")
    add("--labels", type=_path, metavar="DIR", help="a FreeSurfer subjects folder, or derivatives with labels or masks")
    add("--minutes", type=_positive(float), help=f"training time of a network (default: {TrainingSettings.minutes})")
    add("--steps", type=_positive(int), help="train for this many steps instead")
    add("--width", type=_positive(int), metavar="N", help=f"of the paper's network (default: {TrainingSettings.width})")
    add("--seed", type=int, help="of the weights and the examples (default: 0)")

    add = parser.for_levels("train")
    add("--task", choices=get_args(Task), help="the network to train")
    add("--recipe", choices=get_args(Recipe), default="default", help="paper: the method of Park or Korfiatis et al.")
    add("--add-dataset", nargs=2, action="append", type=_path, metavar=("BIDS_DIR", "LABELS"), help="may be repeated")
    add("--label-maps", type=_path, metavar="DIR", help="whole-head label maps to synthesise more images from")
    add("--lesion-shapes", type=_path, metavar="DIR", help="for wmh: lesion masks in MNI space, to graft")
    add("--validation-label", **_many("L"), help="subjects to validate on (default: every fifth)")
    add("--fine-tune", action="store_true", help="start from the shipped model")
    add("--learning-rate", type=_positive(float), metavar="RATE", help="default: 0.01; Park's 0.03; fine-tuning 0.003")
    add("--credit", action="append", metavar="TEXT", help="a data source for the card (default: the datasets' names)")

    add = parser.for_levels("experiment")
    add("--train-site", metavar="SITE", help="train here, and test on the other sites of participants.tsv")
    return parser


def parse(arguments: list[str] | None) -> argparse.Namespace:
    """Refuses an option that the level would ignore."""
    parser = build_parser()
    options = parser.parse_intermixed_args(arguments)
    if options.compile and (options.bids_dir or options.demo):
        parser.error("--compile stands alone")
    if options.demo and options.bids_dir:
        parser.error("--demo takes no dataset")
    if not (options.demo or options.compile or options.level):
        parser.error("give BIDS_DIR, OUT and a level, or --demo DIR")
    for option in parser.options:
        if option.words(options) and not option.is_for(options.level):
            parser.error(f"{option.flag} is for the {' or '.join(option.levels)} level")
    if options.raters and not options.lesions:
        parser.error("--raters needs --lesions")
    surface_spaces = [space for space in options.output_spaces if space.startswith("fs")]
    if options.no_surfaces and (options.atlas or options.export_freesurfer or surface_spaces):
        parser.error("--atlas, --export-freesurfer and surface spaces need the surfaces; drop --no-surfaces")
    if options.slurm and options.dry_run:
        parser.error("give --slurm or --dry-run, not both")
    if options.slurm and (options.nprocs or options.omp_nthreads or options.work_dir):
        parser.error("--slurm takes its CPUs and scratch space from each job; edit the script to change them")
    if options.slurm_image and not options.slurm:
        parser.error("--slurm-image is for --slurm")
    if options.level == "train" and not (options.task and options.labels):
        parser.error("train needs --task and --labels")
    if options.level == "experiment" and not (options.train_site and options.labels):
        parser.error("experiment needs --train-site and --labels")
    if options.recipe == "paper" and (
        options.task not in ("anatomy", "glioma") or options.label_maps or options.fine_tune
    ):
        parser.error("--recipe paper is for anatomy or glioma, and has no use for --label-maps or --fine-tune")
    if options.width and options.level == "train" and (options.task, options.recipe) != ("anatomy", "paper"):
        parser.error("--width is for --task anatomy --recipe paper")
    if options.task == "wmh" and options.normalisation:
        parser.error("--task wmh always measures the white matter; drop --normalisation")
    if options.lesion_shapes and options.task != "wmh":
        parser.error("--lesion-shapes is for --task wmh")
    forms = get_args(Standardisation if options.task == "glioma" else Normalisation)
    if options.normalisation not in (None, *forms):
        parser.error(f"--normalisation must here be one of {', '.join(forms)}")
    if options.task == "glioma" and options.label_maps:
        parser.error("--task glioma has no use for --label-maps")
    _check_analysis(parser, options)
    return options


def _check_analysis(parser: LevelParser, options: argparse.Namespace) -> None:
    if any(len(words) not in (1, 3) for words in options.contrast or ()):
        parser.error("--contrast takes a term alone, or with two levels")
    if options.level == "experiment" and len(options.contrast or ()) > 1:
        parser.error("experiment takes one --contrast")
    for name in ("analysis", "formula", "where", "vertexwise"):
        if getattr(options, name) not in (None, False) and not options.contrast:
            parser.error(f"--{name} needs a --contrast to test. Saved analyses are fitted again without any option")
    if (options.fwhm is not None or options.permutations) and not options.vertexwise:
        parser.error("--fwhm and --permutations are for --vertexwise")
    if not 0 <= (options.fwhm or 0) <= MAX_FWHM_MM:
        parser.error(f"--fwhm must be from 0 to {MAX_FWHM_MM}")


def repeated(options: argparse.Namespace, level: str, *, without: Container[str]) -> list[list[str]]:
    """The options given that this level takes, as the words that would give them again."""
    taken = [option for option in build_parser().options if option.is_for(level) and option.action.dest not in without]
    return [words for option in taken for words in option.words(options)]


def _many(metavar: str) -> dict[str, Any]:
    return {"nargs": "+", "action": "extend", "default": [], "metavar": metavar}


def _path(text: str) -> Path:
    return Path(text).absolute()


def _atlas(text: str) -> str:
    """A name, or a file's absolute path."""
    return str(_path(text)) if "." in text else text


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < kind(text) < float("inf"):
            raise ValueError(text)
        return kind(text)

    return positive_number
