"""What performs the loop's commands: the runner, the tool executor and tracing."""
