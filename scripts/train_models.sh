#!/usr/bin/env bash
# Train the shipped models. Usage: scripts/train_models.sh DATA OUT [STAGE...] [-- OPTION...]
# DATA holds t1w/, heads/ and labelmaps/; docs/training.md describes them. Running it again resumes.
set -euo pipefail
data=$1 out=$2
shift 2
stages=()
while (($#)) && [[ $1 != -- ]]; do stages+=("$1") && shift; done
options=("${@:2}")
((${#stages[@]})) || stages=(brainmask-first brainmask parcels anatomy-first anatomy-second anatomy)

scans=(
    --credit "OpenNeuro ds002422 (CC0), with FreeSurfer labels"
    --credit "FreeSurfer's sample subject bert (FreeSurfer Software License)"
    --credit "The brainload test subject (MIT)"
    --credit "MNE's miscellaneous sample data (BSD-3-Clause)"
    --credit "Colin27, Holmes et al. 1998 (McConnell Brain Imaging Centre, MNI)"
)
maps=(--label-maps "$data/labelmaps" --credit "SynthSeg's training label maps, Billot et al. 2023 (Apache-2.0)")
ixi=(
    --add-dataset "$data/heads" "$data/heads/derivatives/masks"
    --credit "IXI, brain-development.org/ixi-dataset (CC BY-SA 3.0), with masks model-labelled by DLMUSE"
)
mask=(--task brainmask --validation-label avanto07 ixi521 "${maps[@]}" "${ixi[@]}")

for stage in "${stages[@]}"; do
    case $stage in
    brainmask-first) own=("${mask[@]}" --steps 3600) ;;
    brainmask) own=("${mask[@]}" --steps 900 --model "$out/brainmask-first" --seed 1) ;;
    parcels) own=(--task parcels --steps 2000 --validation-label avanto05) ;;
    anatomy-first) own=(--task anatomy --steps 2400 --validation-label avanto05 bert "${maps[@]}") ;;
    anatomy-second) own=(--task anatomy --steps 4800 --validation-label avanto05 "${maps[@]}" --model "$out/anatomy-first" --learning-rate 0.007 --seed 1) ;;
    anatomy) own=(--task anatomy --steps 1100 --validation-label avanto05 "${maps[@]}" --model "$out/anatomy-second" --seed 2) ;;
    *) echo "no stage $stage" >&2 && exit 64 ;;
    esac
    bids_app "$data/t1w" "$out/$stage" train --labels "$data/t1w/derivatives/freesurfer" "${scans[@]}" "${own[@]}" "${options[@]}"
done
