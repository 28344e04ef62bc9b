name: workers
description: Rolls a group of the sample fleet that `evenkeel sim` serves.
runtime: go
