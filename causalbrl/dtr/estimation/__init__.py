"""Point estimates, for when the histories hold all that confounds the treatments."""
