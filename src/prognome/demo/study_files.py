"""The demo's study files, which are also examples to copy."""

_MARK = "# Written by `prognome demo`."

COGNITION = f"""{_MARK}
title = "Memory from connectomes, with missing scores"
simulated = true

[participants]
table = "participants.tsv"
id = "participant_id"

[brain.rest]
connectomes = "connectomes.npz"
nodes = "nodes.tsv"  # each region's name, place, hemisphere, lobe and network

[target]
measure = "memory"
# These scores help to fill in the missing memory scores of the training people.
auxiliary = ["vocabulary", "reasoning", "reading"]

[analysis]
imputers = ["pca", "complete"]  # fill in the missing scores, or leave those people out
subgroups = ["sex"]
# The settings below keep the demo short. Delete them for a real study.
folds = 5
repeats = 2
permutations = 99
permute = "primary"

[simulation]
rates = [0.1, 0.3]
repeats = 1
"""

TREATMENT = f"""{_MARK}
title = "Response to therapy from baseline maps"
simulated = true

[participants]
table = "participants.tsv"
id = "participant_id"

[brain.biopoint]
maps = "maps/{{id}}_tmap.nii.gz"
mask = {{ atlas = "regions.nii.gz", labels = [1, 2, 3] }}

[target]
before = "srs_pre"
after = "srs_post"

[analysis]
models = ["blend", "rf-bs-bc"]  # the default for small maps, and the method of Dvornek et al.
# The settings below keep the demo short. Delete them for a real study.
folds = 5  # Dvornek et al. used "leave-one-out"
repeats = 1
permutations = 39
learning_curve = false

[models]
blend = {{ n_selection_trees = 1000, n_estimators = 200 }}
rf-bs-bc = {{ n_selection_trees = 1000, n_estimators = 200 }}
"""

TRIAL = f"""{_MARK}
title = "Who gains more from the drug than from placebo?"
simulated = true

[participants]
table = "participants.tsv"
predictors = ["age"]

[brain.rest]
connectomes = "connectomes.npz"
nodes = "nodes.tsv"

[target]
before = "hamd_pre"
after = "hamd_post"
arm = "treatment"
control = "placebo"
better = "lower"
range = [0, 52]
responder = "50%"

[analysis]
models = ["ridge"]
# The settings below keep the demo short. Delete them for a real study.
folds = 5
repeats = 2
permutations = 99
learning_curve = false
"""

PATIENT = f"""{_MARK}
title = "A new patient, before the choice of treatment"
simulated = true

[participants]
table = "new-patient.tsv"

[brain.rest]
connectomes = "new-patient.npz"
nodes = "nodes.tsv"
"""

CHILD = f"""{_MARK}
title = "A new child, before therapy"
simulated = true

[participants]
table = "new-child.tsv"

[brain.biopoint]
maps = "new-maps/{{id}}_tmap.nii.gz"
"""
