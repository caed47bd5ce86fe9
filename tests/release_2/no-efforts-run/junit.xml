<?xml version="1.0" encoding="utf-8"?>
<testsuites name="harness" tests="2" errors="0" failures="0">
<testsuite name="simulated / default" tests="2" errors="0" failures="0">
<testcase classname="simulated / default" name="problems/chain #1"/>
<testcase classname="simulated / default" name="problems/sum #1"/>
</testsuite>
</testsuites>
