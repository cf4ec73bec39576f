"""The image, kernels and cloud images that a plan boots."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ptilab.model import Configuration, Plan, PtiMode
from ptilab.plan import factors
from ptilab.plan.order import probe_of
from ptilab.virt import cmdline
from ptilab.virt.hypervisor import Hypervisor
from ptilab.virt.image import cache, cloud, extras, kernel, own_files, own_kernel
from ptilab.virt.image.cache import Layer
from ptilab.virt.image.stack import Image
from ptilab.workloads import catalog, explain, own


def image_of(plan: Plan, hypervisor: Hypervisor, more_packages: Sequence[str] = ()) -> Image:
    workloads = catalog.of_plan(plan)
    packages = [*more_packages, *(package for each in workloads for package in each.packages)]
    packages += [package for each in plan.configurations for package in factors.packages(each)]
    packages += explain.PACKAGES if plan.explain else ()
    with_tree = any(each.needs_kernel_tree for each in workloads)
    image = Image.of(hypervisor, packages=packages, with_kernel_tree=with_tree)
    added = dict(extras.layers(image.root, workloads))
    if any(each.files for each in plan.own_workloads):
        added[own.FILES] = own_files.layer(plan.own_workloads)
    kernels = {each.kernel_name: _kernel(each) for each in plan.configurations if each.kernel}
    return replace(image, extras=added, other_kernels=kernels)


def _kernel(asked: Configuration) -> tuple[Layer, Layer]:
    assert asked.kernel is not None
    if Path(asked.kernel).is_absolute():
        layer = own_kernel.layer(Path(asked.kernel), Path(asked.modules) if asked.modules else None)
    else:
        layer = kernel.packaged(asked.kernel)
    return layer, kernel.initramfs(layer)


def with_kernel(image: Image, asked: Configuration) -> Image:
    """The image with the kernel that a configuration names."""
    if asked.kernel is None:
        return image
    layer, initramfs = image.other_kernels[asked.kernel_name]
    return replace(image, kernel=layer, initramfs=initramfs)


def cloud_image(asked: Configuration, pti: PtiMode, hypervisor: Hypervisor) -> Layer:
    assert asked.image is not None
    arguments = cmdline.build(hypervisor.accelerator, pti, factors.arguments(asked))
    return cloud.prepared(Path(asked.image), arguments, hypervisor)


def layers(plan: Plan, image: Image, hypervisor: Hypervisor) -> list[Layer]:
    guests = [each for each in plan.configurations if each.cpu]
    overlays = []
    for each in (each for each in guests if each.image):
        overlays.append(cloud_image(probe_of(each), PtiMode.AUTO, hypervisor))
        # What `enabled` stands for, and whether a twin is needed, only a boot tells.
        if each.pti and each.pti is not PtiMode.ENABLED and not each.twin_of:
            overlays.append(cloud_image(each, each.pti, hypervisor))
    return [*image.every_layer, *overlays]


def contents(configurations: Sequence[Configuration], image: Image) -> dict[str, str]:
    """Names the very kernels and images that boot, so that a run resumes only on the same."""
    found = image.contents()
    for each in configurations:
        if each.kernel:
            found[each.kernel] = cache.identity(with_kernel(image, each).kernel)
        if each.image:
            found[each.image] = cache.digest(Path(each.image))[:16]
    return found
