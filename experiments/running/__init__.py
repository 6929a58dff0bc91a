"""Running trials: in killable processes, on this machine or a cluster."""
