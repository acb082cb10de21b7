"""The experiment of Park et al.: train at one site and test at the others, augmentation × preindicator."""
