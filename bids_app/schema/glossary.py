"""What the measures mean, for reports and data dictionaries."""

QUALITY = {
    "score": "Quality, higher is better: 100, less a point for each 0.01 mm of doubt in the white surface's place",
    "snr": "White matter's intensity over its voxel-to-voxel noise",
    "cnr": "The difference between white matter and cortex, over that noise",
    "wm_unevenness": "White matter's SD after bias correction, over its difference from cortex",
    "ghosting": "The strength of displaced copies of the brain, from motion or a ghost",
    "enhancement": "The share of the sulci that is brighter than white matter, as after gadolinium",
    "grey_white_ratio": "Cortex's intensity over white matter's, before normalisation",
    "csf_white_ratio": "CSF's intensity over white matter's, before normalisation",
    "wm_mean": "Mean of white matter after bias correction, in the scan's own units (the preindicator)",
    "wm_sd": "SD of white matter after bias correction, in the scan's own units (the preindicator)",
    "template_overlap": "Dice of the registered brain mask and the template's",
    "asymmetry": "Left minus right cerebral volume, over their mean",
    "mean_thickness": "Mean cortical thickness in mm",
    "surface_defects": "Handles and holes that were mended in both white surfaces",
    "surface_distortion": "The most white surface that falls in a centimetre of fsaverage's sphere, over the mean",
    "surface_crossings": "Percentage of the white and pial surfaces' faces that pass through another",
    "dice_cortex": "Dice against FreeSurfer: cortex",
    "dice_wm": "Dice against FreeSurfer: cerebral white matter",
    "dice_subcortical": "Dice against FreeSurfer: mean of 14 subcortical structures",
    "dice_parcels": "Dice against FreeSurfer: mean of 68 parcels",
}

WMH = {
    "WMH": "All white-matter hyperintensities",
    "Periventricular-WMH": "Those within 10 mm of the lateral ventricles",
    "Deep-WMH": "Those farther from the lateral ventricles",
    **{
        f"{lobe}-WMH": f"Those nearest to the {lobe.lower()} lobe's cortex in the session's T1w"
        for lobe in ("Frontal", "Parietal", "Temporal", "Occipital")
    },
    "Infratentorial-WMH": "Those in the brain stem and cerebellum of the session's T1w",
}
LOG_SCALE = (
    "White-matter lesions were analysed on a log scale, as ln(mL + 0.1) and ln(count + 1), so exp(estimate) is a ratio."
)

NORMALISATION = {
    "landmarks": "white matter was levelled across the brain, and the CSF, cortex and white-matter intensities "
    "were mapped piecewise-linearly to those of the training data",
    "wm": "the mean and SD of white matter were matched to those of the training data",
    "wm-mean": "the mean of white matter was matched to that of the training data",
    "wm-sd": "the SD of white matter was matched to that of the training data",
    "brain": "the mean and SD of the whole brain were matched to those of the training data",
    "none": "the intensities were measured and left unchanged",
}
