"""What is known of a person without a scan: confounds, site, baseline and clinical predictors."""
