"""The program that runs beside a job's script, and sees what is compiled. `start.sh` starts it."""
