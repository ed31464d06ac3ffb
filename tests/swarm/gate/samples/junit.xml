<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="0" tests="2" time="0.240" timestamp="2026-12-27T14:04:05.585731+00:00" hostname="host"><testcase classname="test_calc.Calc" name="test_adds" time="0.001" /><testcase classname="test_calc.Calc" name="test_old" time="0.001"><failure message="AssertionError: 1 != 2">self = &lt;test_calc.Calc testMethod=test_old&gt;

&gt;   def test_old(self): self.assertEqual(1, 2)
                        ^^^^^^^^^^^^^^^^^^^^^^
E   AssertionError: 1 != 2

test_calc.py:4: AssertionError</failure></testcase></testsuite></testsuites>