#!/bin/bash
#SBATCH --cpus-per-task=1
{% block requests %}{% endblock %}
set -euo pipefail

scratch=$(mktemp -d "${SLURM_TMPDIR:-${TMPDIR:-/tmp}}/bids_app.XXXXXX")  # on the node's own disk
trap 'rm -rf "$scratch"' EXIT

{% if image %}
bids_app=(
    "$(command -v apptainer || command -v singularity || echo apptainer)" run --cleanenv --no-home --pwd /
{% if settings.resources.device == "cuda" %}
    --nv --env CUDA_VISIBLE_DEVICES="${CUDA_VISIBLE_DEVICES:-0}"
{% endif %}
{% if templateflow %}
    --env TEMPLATEFLOW_HOME={{ templateflow }} --env TEMPLATEFLOW_AUTOUPDATE=0
{% endif %}
    ${ONEDNN_MAX_CPU_ISA:+--env "ONEDNN_MAX_CPU_ISA=$ONEDNN_MAX_CPU_ISA"}
    --bind "$scratch"
{% for folder in folders %}
    --bind {{ folder }}{% if folder not in (settings.output_dir, settings.export_dir) %}:{{ folder }}:ro{% endif +%}
{% endfor %}
    {{ image }}
)
{% else %}
bids_app=({{ python }} -P -m bids_app)
{% endif %}

{% block work %}{% endblock %}
