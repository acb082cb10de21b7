#!/usr/bin/env bash
# Train the shipped models. Usage: scripts/train_models.sh DATA OUT [STAGE...] [-- OPTION...]
# DATA holds t1w/, heads/, labelmaps/, glioma/ and wmh/; docs/training.md describes them. Running it again resumes.
set -euo pipefail
data=$1 out=$2
shift 2
stages=()
while (($#)) && [[ $1 != -- ]]; do stages+=("$1") && shift; done
options=("${@:2}")
((${#stages[@]})) || stages=(brainmask{-first,} parcels anatomy{-first,-second,} glioma{-first,-second,-third,-fourth,} wmh{-first,-second,})

scans=(
    --credit "OpenNeuro ds002422 (CC0), with FreeSurfer labels"
    --credit "FreeSurfer's sample subject bert (FreeSurfer Software License)"
    --credit "The brainload test subject (MIT)"
    --credit "MNE's miscellaneous sample data (BSD-3-Clause)"
    --credit "Colin27, Holmes et al. 1998 (McConnell Brain Imaging Centre, MNI)"
)
mkdir -p "$out/labelmaps"
for path in "$(realpath "$data")"/labelmaps/*.nii.gz; do  # benchmarks/atrophy.py measures the five that are left out
    [[ ${path##*/} =~ ^head(06|10|11|18|20)_ ]] || ln -sf "$path" "$out/labelmaps/"
done
maps=(--label-maps "$out/labelmaps" --credit "SynthSeg's training label maps, Billot et al. 2023 (Apache-2.0)")
ixi=(
    --add-dataset "$data/heads" "$data/heads/derivatives/masks"
    --credit "IXI, brain-development.org/ixi-dataset (CC BY-SA 3.0), with masks model-labelled by DLMUSE"
)
mask=(--task brainmask --validation-label avanto07 ixi521 "${maps[@]}" "${ixi[@]}")
anatomy=(--task anatomy --validation-label avanto05 "${maps[@]}")
brats=(--credit "BraTS: Menze et al. 2015, Bakas et al. 2017, Baid et al. 2021 (CC BY 4.0)")
ms=(
    --credit "The Ljubljana MS database, Lesjak et al. 2018 (CC BY)"
    --credit "Sample scans of Bashiri Bawil et al., arXiv 2506.07123 (MIT)"
)
two=(--validation-label brats00310 brats01480)
eight=("${two[@]}" brats01212 brats01229 brats01243 brats01483 brats01427 brats00144)
sclerosis=(--add-dataset "$data/wmh" "$data/wmh/derivatives/manual" "${ms[@]}")
wmh=(--task wmh "${ms[@]}" "${maps[@]}" --lesion-shapes "$data/wmh/sourcedata/shapes")
healthy=(--add-dataset "$data/glioma" "$data/glioma/derivatives/manual" "${brats[@]}" --participant-label ljubljana{07,19} thick0{1,3,5})
hosts() {  # of the glioma training people, less those eight, the ones whose place meets an awk condition
    awk '$3 == "train" {print $1}' "$data/glioma/participants.tsv" | grep -vFf <(printf '%s\n' "${eight[@]:1}") | awk "$1"
}

for stage in "${stages[@]}"; do
    case $stage in
    brainmask-first) own=("${mask[@]}" --steps 3600) ;;
    brainmask) own=("${mask[@]}" --steps 900 --model "$out/brainmask-first" --seed 1) ;;
    parcels) own=(--task parcels --steps 2000 --validation-label avanto05) ;;
    anatomy-first) own=("${anatomy[@]}" --steps 8300) ;;
    anatomy-second) own=("${anatomy[@]}" --steps 3500 --model "$out/anatomy-first" --learning-rate 0.005 --seed 3) ;;
    anatomy) own=("${anatomy[@]}" --steps 4200 --model "$out/anatomy-second" --learning-rate 0.005 --seed 4) ;;
    glioma-first) own=("${eight[@]}" --steps 600) ;;
    glioma-second) own=("${eight[@]}" --steps 3000 --model "$out/glioma-first" --learning-rate 0.008 --seed 1) ;;
    glioma-third) own=("${two[@]}" --steps 2000 --model "$out/glioma-second" --learning-rate 0.004 --seed 2) ;;
    glioma-fourth) own=("${two[@]}" thick01 "${sclerosis[@]}" --steps 1800 --model "$out/glioma-third" --learning-rate 0.003 --seed 3) ;;
    glioma) own=("${two[@]}" thick01 "${sclerosis[@]}" --steps 900 --model "$out/glioma-fourth" --learning-rate 0.002 --seed 4) ;;
    wmh-first) own=(--validation-label thick01 --steps 1000) ;;
    wmh-second) own=("${healthy[@]}" $(hosts 'NR % 2 == 0') --validation-label thick01 brats01480 brats01212 --steps 2500 --model "$out/wmh-first" --learning-rate 0.008 --seed 1) ;;
    wmh) own=("${healthy[@]}" $(hosts 'NR % 2 || NR % 8 == 0') --validation-label brats01480 brats01212 --steps 3600 --model "$out/wmh-second" --learning-rate 0.007 --seed 2) ;;
    glioma-wm | glioma-nyul) own=("${eight[@]}" --steps 8300 --normalisation "${stage#*-}") ;;  # these four are only compared
    glioma-paper) own=("${eight[@]}" --steps 18700 --recipe paper) ;;
    glioma-paper-wm) own=("${eight[@]}" --steps 18700 --recipe paper --normalisation wm) ;;
    *) echo "no stage $stage" >&2 && exit 64 ;;
    esac
    case $stage in
    glioma*) dataset=("$data/glioma" --labels "$data/glioma/derivatives/manual" --task glioma "${brats[@]}") ;;
    wmh*) dataset=("$data/wmh" --labels "$data/wmh/derivatives/manual" "${wmh[@]}") ;;
    *) dataset=("$data/t1w" --labels "$data/t1w/derivatives/freesurfer" "${scans[@]}") ;;
    esac
    bids_app "${dataset[0]}" "$out/$stage" train "${dataset[@]:1}" "${own[@]}" "${options[@]}"
done
