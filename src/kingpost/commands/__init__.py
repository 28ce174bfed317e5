"""The Python twin of each command: read the inputs, run the job, write the outputs."""
