import os

# Tests reach no machine but this one.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
