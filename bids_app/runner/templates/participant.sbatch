{% extends "job.sbatch" %}
{% block requests %}
#SBATCH --job-name=bids_app
#SBATCH --array=0-{{ tasks - 1 }}
#SBATCH --time={{ minutes }}
#SBATCH --mem={{ memory_gb }}G
{% if settings.resources.device == "cuda" %}
#SBATCH --gpus=1
{% endif %}
#SBATCH --output=participant-%A_%a.log
{% endblock %}
{% block work %}
subjects=(
{% for subject in subjects %}
    {{ subject }}
{% endfor %}
)
if ((SLURM_ARRAY_TASK_ID >= {{ tasks }})); then
    exit 0  # the first {{ tasks }} tasks have every subject
fi
mine=()
for ((index = SLURM_ARRAY_TASK_ID; index < ${#subjects[@]}; index += {{ tasks }})); do
    mine+=("${subjects[index]}")
done

"${bids_app[@]}" {{ settings.bids_dir }} {{ settings.output_dir }} participant \
{% for option in slurm.options %}
   {% for word in option %} {{ word }}{% endfor %} \
{% endfor %}
    --nprocs "${SLURM_CPUS_PER_TASK:-1}" --mem-gb "$((${SLURM_MEM_PER_NODE:-{{ memory_gb * 1024 }}} / 1024))" --work-dir "$scratch" \
    --participant-label "${mine[@]}"
{% endblock %}
