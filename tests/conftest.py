import os

# Tests run side by side, and the boosters' threads crawl when they outnumber the cores.
os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE", LOKY_MAX_CPU_COUNT="1")
os.environ.update(OPENBLAS_NUM_THREADS="1", MPLBACKEND="agg")
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true")
