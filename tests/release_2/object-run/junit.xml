<?xml version="1.0" encoding="utf-8"?>
<testsuites name="harness" tests="5" errors="0" failures="0">
<testsuite name="simulated / default / high" tests="5" errors="0" failures="0">
<testcase classname="simulated / default / high" name="problems/chain #1"/>
<testcase classname="simulated / default / high" name="problems/follow-up #1"/>
<testcase classname="simulated / default / high" name="problems/slip #1"/>
<testcase classname="simulated / default / high" name="problems/sum #1"/>
<testcase classname="simulated / default / high" name="problems/worded #1"/>
</testsuite>
</testsuites>
