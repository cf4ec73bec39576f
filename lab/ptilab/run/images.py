"""The image, kernels and cloud images that a plan boots."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ptilab.model import Configuration, Plan, PtiMode
from ptilab.plan import factors
from ptilab.plan.order import untimed_of
from ptilab.virt import cmdline
from ptilab.virt.hypervisor import Hypervisor
from ptilab.virt.image import cache, cloud, debian, extras, kernel, own_kernel
from ptilab.virt.image.cache import Layer
from ptilab.virt.image.stack import Image, variant_name
from ptilab.workloads import catalog, explain


def image_of(plan: Plan, hypervisor: Hypervisor, more_packages: Sequence[str] = ()) -> Image:
    """Return the image of the plan's first release, with the variant of each configuration."""
    suites = dict.fromkeys(map(debian.suite_of, plan.configurations)) or [debian.SUITE]
    stock = {suite: _stock_image(plan, suite, hypervisor, more_packages) for suite in suites}
    variants = dict(stock)  # the host's sandbox runs these, also if every guest names a kernel
    for asked in plan.configurations:
        variants[variant_name(asked)] = _with_kernel(stock[debian.suite_of(asked)], asked)
    return replace(next(iter(stock.values())), variants=variants)


def _stock_image(
    plan: Plan, suite: str, hypervisor: Hypervisor, more_packages: Sequence[str]
) -> Image:
    """Return one release's kernel and programs, with all that the plan needs."""
    workloads = catalog.of_plan(plan)
    users = [asked for asked in plan.configurations if debian.suite_of(asked) == suite]
    if all(asked.image for asked in users):  # the plan's own workloads run in those images
        own = {table.name for table in plan.own_workloads}
        workloads = [workload for workload in workloads if workload.name not in own]
    packages = [*more_packages, *(name for workload in workloads for name in workload.packages)]
    packages += [name for asked in users for name in factors.packages(asked)]
    packages += explain.PACKAGES if plan.explain else ()
    with_tree = any(workload.needs_kernel_tree for workload in workloads)
    image = Image.of(hypervisor, packages=packages, with_kernel_tree=with_tree, suite=suite)
    return replace(image, extras=extras.layers(image.root, workloads, plan.own_workloads))


def _with_kernel(stock: Image, asked: Configuration) -> Image:
    if asked.kernel is None:
        return stock
    if asked.kernel_file:
        layer = own_kernel.layer(asked.kernel_file, Path(asked.modules) if asked.modules else None)
    else:
        layer = kernel.packaged(asked.kernel, debian.suite_of(asked))
    return replace(stock, kernel=layer, initramfs=kernel.initramfs(layer))


def cloud_image(asked: Configuration, pti: PtiMode, hypervisor: Hypervisor) -> Layer:
    assert asked.image is not None
    arguments = cmdline.build(hypervisor.accelerator, pti, factors.arguments(asked))
    return cloud.prepared(Path(asked.image), arguments, hypervisor)


def layers(plan: Plan, image: Image, hypervisor: Hypervisor) -> list[Layer]:
    """List every layer that is known to be needed before the first boot."""
    overlays = []
    for asked in plan.configurations:
        if asked.image:
            overlays.append(cloud_image(untimed_of(asked), PtiMode.AUTO, hypervisor))
        # Only a boot tells what `enabled` stands for, and whether a twin is needed.
        if asked.image and asked.pti and asked.pti is not PtiMode.ENABLED and not asked.twin_of:
            overlays.append(cloud_image(asked, asked.pti, hypervisor))
    return [*image.every_layer, *overlays]


def warnings(plan: Plan, image: Image) -> list[str]:
    """Say what the built images lack."""
    guests = (asked for asked in plan.configurations if asked.cpu)
    lacks = (image.booted_by(guest).without_security_updates(guest) for guest in guests)
    return list(dict.fromkeys(filter(None, lacks)))


def contents(configurations: Sequence[Configuration], image: Image) -> dict[str, str]:
    """Identify all that is measured, so that a run resumes only on the same.

    The initramfs is left out. It only starts the guest, and follows from the kernel.
    """
    identities = {}
    for asked in configurations:
        booted, suite = image.booted_by(asked), debian.suite_of(asked)
        of_release = "" if suite == debian.SUITE else f" of {suite}"
        for layer in booted.layers:
            if layer is booted.kernel and asked.kernel:
                name = asked.kernel if "/" in asked.kernel else asked.kernel + of_release
                identities[name] = cache.identity(layer)
            elif layer is not booted.initramfs:
                identities[f"image {layer.kind}{of_release}"] = cache.identity(layer)
        if asked.image:
            identities[asked.image] = cache.digest(Path(asked.image))[:16]
    return identities
