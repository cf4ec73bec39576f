import json

from ptilab.model import CpuModel
from ptilab.report.publish import Report
from tests.analysis.runs import build, host, model, simulate, syscall, twin

FLAGS = ("arch-capabilities", "md-clear", "mds-no", "rdctl-no", "stibp")


def long(*more):
    cpu = CpuModel("Cooperlake", (*FLAGS, *more))
    return model(str(cpu), 0.1, cpu=cpu, pcid=True)


def test_a_model_with_many_flags_is_spelt_out_once(tmp_path):
    full = long()[0].configuration.group
    report = Report.of(simulate(long() + twin(full, 0.3) + host(), jobs=(syscall, build)))
    assert "Cooperlake+flags" in report.ending(80)
    assert "md-clear" not in report.ending(80)
    assert report.terminal(80).count("md-clear") == 1
    assert report.write_page(tmp_path).read_text().count("md-clear") == 1
    assert f"{full}-pti" in json.loads(report.json())["protection"]


def test_two_such_models_of_one_name_stay_apart():
    text = Report.of(simulate(long() + long("xsaves"))).terminal(80)
    assert f"Cooperlake+flags2 is:\n\n  Cooperlake:+{':+'.join(FLAGS)}:+xsaves\n" in text
    assert text.count("xsaves") == 1
