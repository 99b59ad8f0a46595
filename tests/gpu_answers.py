"""What nvidia-smi says to the probe on several generations of GPU, and a stand-in that says it."""

import uuid

ANSWERS = {
    "V100": "Tesla V100-SXM2-32GB, 7.0, 535.183.01",
    "T4": "Tesla T4, 7.5, 550.54.15",
    "A100": "NVIDIA A100-SXM4-80GB, 8.0, 570.86.15",
    "L40S": "NVIDIA L40S, 8.9, 570.86.15",
    "H200": "NVIDIA H200, 9.0, 580.65.06",
    "B200": "NVIDIA B200, 10.0, 580.65.06",
}


def gpus(*models):
    """A line for each. The UUIDs are new, since a lease holds for the whole machine."""
    return [f"GPU-{uuid.uuid4()}, {ANSWERS[model]}" for model in models]


def nvidia_smi(lines, status=0):
    text = "\n".join(lines)
    return f"""#!/usr/bin/bash
while read -r line; do
  if [[ $1 == --query-gpu=uuid ]]; then echo "${{line%%,*}}"; else echo "$line"; fi
done <<<'{text}'
exit {status}
"""
