#!/bin/bash
# Submit the scans still to do, and then the group level. Arguments, such as --partition=short, go to sbatch.
set -euo pipefail
cd "$(dirname "$0")"

paths=(
{% for path in folders + [image or python] %}
    {{ path }}
{% endfor %}
)
for path in "${paths[@]}"; do
    [[ -e $path ]] || { echo "$path is not on this host. Run --slurm with the host's own paths" >&2; exit 64; }
done

array=$(sbatch --parsable "$@" participant.sbatch)
# The last --array wins, so the group level runs once whatever the arguments say.
group=$(sbatch --parsable "$@" --array=0 --dependency="afterany:${array%%;*}" group.sbatch)
echo "Submitted the array as job $array and the group level as job $group. Logs go to $PWD"
