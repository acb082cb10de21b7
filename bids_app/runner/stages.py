"""The units of work. To add one, subclass `Stage` and list it in `STAGES`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from bids_app.io import exports
from bids_app.io.atlases import AtlasSource
from bids_app.io.checksum import checksum
from bids_app.io.freesurfer import compared_files
from bids_app.io.status import Status
from bids_app.io.surface_spaces import SurfaceSpace
from bids_app.io.templates import BUNDLED, find_space
from bids_app.runner.job import Job
from bids_app.runner.stage import Finder, Stage, given, labelled_head
from bids_app.schema import outputs
from bids_app.schema.legends import DEFAULT_ATLAS, HEMIS
from bids_app.schema.lesions import GLIOMA, KINDS, WMH
from bids_app.settings import Lesion

if TYPE_CHECKING:
    from nipype import Workflow


class Measuring(Stage):
    """A first stage, which runs networks on a scan."""

    def preload(self) -> None:
        from bids_app.anatomy.warm_up import warm_up

        super().preload()
        warm_up()


class Anatomy(Measuring):
    record = suffix = "T1w"
    models = ("anatomy", "parcels", "brainmask")
    endings = (
        outputs.MORPH,
        outputs.PREPROC,
        outputs.BRAIN_MASK,
        outputs.INTRACRANIAL_MASK,
        outputs.APARCASEG,
        outputs.TISSUES,
        *outputs.TISSUE_PROBABILITIES.values(),
        outputs.THICKNESS,
        outputs.WORKING_MAPS,
    )
    steps = ("Conform", "Segment", "FindFaults", "DrawHead", "Register", "ResampleToScan", "AssessQuality")
    core_seconds = 12

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        return _of_source(job, self.record) | {"normalisation": job.setup.normalisation}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_anat_wf

        workflow = init_anat_wf(normalisation=job.setup.normalisation, figures=True, **_networks(job, threads))
        return given(workflow, t1w=job.scan.path, corrected_mask=job.corrected[self.record].get("brain"))


class Surfaces(Stage):
    record, suffix, follows = "surfaces", "T1w", Anatomy
    refines = (outputs.MORPH, outputs.APARCASEG, outputs.sidecar(outputs.APARCASEG))
    endings = tuple(outputs.surface(hemi, kind) for hemi in HEMIS for kind in outputs.SURFACES)
    steps = ("BuildSurfaces",)
    core_seconds = 7
    required = False

    def is_asked_for(self, job: Job) -> bool:
        return job.settings.surfaces

    def preload(self) -> None:
        from bids_app.surfaces.warm_up import warm_up

        super().preload()
        warm_up()

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        return {}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_surface_wf

        maps = path if (path := find(outputs.WORKING_MAPS)).exists() else None
        workflow = init_surface_wf(figures=True)
        return given(workflow, working_maps=maps, morph=find(outputs.MORPH), preproc=find(outputs.PREPROC))


class Atlas(Stage):
    suffix, follows = "T1w", Surfaces
    steps = ("ApplyAtlas",)
    core_seconds = 3

    def __init__(self, source: AtlasSource | None = None) -> None:
        self.source = source or AtlasSource("")
        self.record = f"atlas{self.source.name}"

    def instances(self, job: Job) -> list[Stage]:
        return [Atlas(source) for source in job.setup.atlases]

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        return {"options": {"atlas_sha256": checksum(self.source.files)}}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_atlas_wf

        inputs = {"working_maps": find(outputs.WORKING_MAPS), "preproc": find(outputs.PREPROC), **_surfaces(find)}
        return given(init_atlas_wf(atlas=self.source), **inputs)


class SurfaceSpaces(Stage):
    suffix, follows = "T1w", Surfaces
    steps = ("ResampleSurfaceMaps",)
    core_seconds = 2

    def __init__(self, space: SurfaceSpace | None = None) -> None:
        self.space = space or SurfaceSpace("", "", ())
        self.record = f"{self.space.name}{self.space.density}"

    def instances(self, job: Job) -> list[Stage]:
        return [SurfaceSpaces(space) for space in job.setup.surface_spaces]

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        return {}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_surface_space_wf

        return given(init_surface_space_wf(space=self.space), **_surfaces(find))


class Export(Stage):
    record, suffix, follows = "export", "T1w", Surfaces
    steps = ("ExportFreeSurfer",)
    core_seconds = 6

    def is_asked_for(self, job: Job) -> bool:
        return bool(job.settings.export_dir)

    def reads(self, job: Job) -> set[str]:
        return {Surfaces.record, *(own.record for own in Atlas().instances(job))}

    def is_intact(self, job: Job) -> bool:
        return exports.is_whole(self._folder(job))

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        atlases = {own.name: checksum(own.files) for own in job.setup.atlases}
        return {"options": {"folder": str(self._folder(job)), "atlases_sha256": atlases}}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_export_wf

        atlases = {
            name: [
                *(find(outputs.vertex_labels(hemi, name)) for hemi in HEMIS),
                find(outputs.atlas_labels(name)),
                find(outputs.atlas_table(name)),
            ]
            for name in provenance["options"]["atlases_sha256"]
        }
        return given(
            init_export_wf(),
            subject_dir=self._folder(job),
            source=job.source["source_sha256"],
            atlases=atlases,
            morph=find(outputs.MORPH),
            to_template=find(outputs.transform("T1w", BUNDLED)),
            **labelled_head(find),
            **_surfaces(find),
        )

    def _folder(self, job: Job) -> Path:
        return Path(job.settings.export_dir or "", job.scan.prefix.name)


class Spaces(Stage):
    record, suffix, follows = "spaces", "T1w", Anatomy
    steps = ("ResampleToTemplates",)
    core_seconds = 6

    def is_asked_for(self, job: Job) -> bool:
        return bool(job.setup.spaces)

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        """Spaces add up, so that asking for one never costs another."""
        had = earlier.provenance["options"]["output_spaces"] if earlier and earlier.outputs else []
        return {"options": {"output_spaces": list(dict.fromkeys([*had, *job.setup.spaces]))}}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_spaces_wf

        spaces = [job.setup.spaces.get(own) or find_space(own) for own in provenance["options"]["output_spaces"]]
        return given(
            init_spaces_wf(spaces=spaces),
            **labelled_head(find),
            dseg=find(outputs.TISSUES),
            to_template=find(outputs.transform("T1w", BUNDLED)),
        )


class FreeSurfer(Stage):
    record, suffix, follows = "freesurfer", "T1w", Anatomy
    endings = (outputs.FREESURFER_AGREEMENT,)
    steps = ("CompareWithFreeSurfer",)
    core_seconds = 3
    required = False

    def is_asked_for(self, job: Job) -> bool:
        return bool(job.recon)

    def lacks_input(self, job: Job) -> bool:
        return bool(job.settings.fs_subjects_dir) and not job.recon

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        return {"options": {"freesurfer_sha256": job.recon and checksum(compared_files(job.recon))}}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_freesurfer_wf

        return given(init_freesurfer_wf(), subject_dir=job.recon, morph=find(outputs.MORPH), **labelled_head(find))


class Lesions(Measuring):
    suffix, reads_session = "FLAIR", True
    kind: ClassVar[Lesion]
    steps = ("Conform", "SegmentWMH", "DrawHead")

    def __init__(self) -> None:
        names = KINDS[self.kind]
        self.endings = (names.brain_mask, names.mask, names.probability, names.volumes)

    def is_asked_for(self, job: Job) -> bool:
        return self.kind in job.settings.lesions

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        card = job.setup.cards[self.kind]
        return _of_source(job, self.record) | {
            "normalisation": card["recipe"]["normalisation"],
            "recipe": card["architecture"]["recipe"],
            "t1w_sha256": {name: own.status.identity for name, own in job.measured_t1ws().items()},
            "t1w_surfaces": [name for name, own in job.measured_t1ws().items() if own.has_surfaces],
        }

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows.lesion import FACTORIES

        t1ws = {name: tuple(labelled_head(own.path).values()) for name, own in job.measured_t1ws().items()}
        return given(
            FACTORIES[self.kind](regions=bool(t1ws), figures=True, **_networks(job, threads)),
            flair=job.scan.path,
            corrected_mask=job.corrected[self.record].get("brain"),
            corrected_lesion=job.corrected[self.record].get("lesion"),
            tumour_mask=self.uses and provenance["options"][self.uses.record] and find(GLIOMA.mask),
            t1ws=t1ws,
        )


class Glioma(Lesions):
    kind, record = "glioma", GLIOMA.record
    models = ("brainmask", "glioma")
    core_seconds = 8


class WhiteMatterLesions(Lesions):
    kind, record, uses = "wmh", WMH.record, Glioma
    models = ("brainmask", "wmh")
    core_seconds = 10


class Raters(Stage):
    suffix = "FLAIR"
    follows: ClassVar[type[Lesions]]
    steps = ("ScoreRaters",)
    core_seconds = 1

    def __init__(self) -> None:
        self.names = KINDS[self.follows.kind]
        self.record, self.endings = self.names.raters_record, (self.names.scores,)

    def is_asked_for(self, job: Job) -> bool:
        return bool(job.raters.get(self.follows.record))

    def lacks_input(self, job: Job) -> bool:
        return bool(job.settings.raters) and job.raters.get(self.follows.record) == {}

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        masks = job.raters[self.follows.record]
        return {"options": {"raters_sha256": {name: checksum([path]) for name, path in masks.items()}}}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_raters_wf

        kind = self.follows.kind
        workflow = init_raters_wf(recipe=job.setup.cards[kind]["architecture"]["recipe"], kind=kind)
        return given(workflow, raters=job.raters[self.follows.record], probability=find(self.names.probability))


class GliomaRaters(Raters):
    follows = Glioma


class WhiteMatterRaters(Raters):
    follows = WhiteMatterLesions


# Each comes after those that it reads.
STAGES = (
    *(Anatomy(), Surfaces(), Atlas(), SurfaceSpaces(), Export(), Spaces(), FreeSurfer()),
    *(Glioma(), GliomaRaters(), WhiteMatterLesions(), WhiteMatterRaters()),
)


def _of_source(job: Job, record: str) -> dict[str, Any]:
    corrected = {name: checksum([path]) for name, path in job.corrected.get(record, {}).items()}
    return {**job.source, **({"corrected_sha256": corrected} if corrected else {})}


def _networks(job: Job, threads: int) -> dict[str, Any]:
    return {"models": job.settings.models, "device": job.settings.resources.device, "omp_nthreads": threads}


def _surfaces(find: Finder) -> dict[str, list[Path]]:
    """The surfaces stage's files, left and right, by their names in the workflows."""
    endings = {kind: [outputs.surface(hemi, kind) for hemi in HEMIS] for kind in outputs.SURFACES}
    endings |= {kind: [outputs.vertex_map(hemi, kind) for hemi in HEMIS] for kind in outputs.VERTEX_MAPS}
    endings |= {"parcels": [outputs.vertex_labels(hemi, DEFAULT_ATLAS) for hemi in HEMIS]}
    return {"vertex_thickness" if name == "thickness" else name: list(map(find, own)) for name, own in endings.items()}
