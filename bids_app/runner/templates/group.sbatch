{% extends "job.sbatch" %}
{% block requests %}
#SBATCH --job-name=bids_app-group
#SBATCH --time=30
#SBATCH --mem=3G
#SBATCH --output=group-%j.log
{% endblock %}
{% block work %}
# Saved analyses are fitted again. Add a new one's --formula and --contrast here.
# --slurm never replaces this script once you have edited it.
"${bids_app[@]}" {{ settings.bids_dir }} {{ settings.output_dir }} group \
{% for option in slurm.group_options %}
   {% for word in option %} {{ word }}{% endfor %} \
{% endfor %}
    --work-dir "$scratch"
{% endblock %}
