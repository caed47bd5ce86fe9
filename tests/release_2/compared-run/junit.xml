<?xml version="1.0" encoding="utf-8"?>
<testsuites name="harness" tests="22" errors="0" failures="0">
<testsuite name="chat / careful / low" tests="11" errors="0" failures="0">
<testcase classname="chat / careful / low" name="problems/chain #1"/>
<testcase classname="chat / careful / low" name="problems/chain #2"/>
<testcase classname="chat / careful / low" name="problems/follow-up #1"/>
<testcase classname="chat / careful / low" name="problems/follow-up #2"/>
<testcase classname="chat / careful / low" name="problems/slip #1"/>
<testcase classname="chat / careful / low" name="problems/slip #2"/>
<testcase classname="chat / careful / low" name="problems/sum #1"/>
<testcase classname="chat / careful / low" name="problems/sum #2"/>
<testcase classname="chat / careful / low" name="problems/worded #1"/>
<testcase classname="chat / careful / low" name="problems/worded #2"/>
<testcase classname="chat / careful / low" name="gate"></testcase>
</testsuite>
<testsuite name="responses / careful / low" tests="11" errors="0" failures="0">
<testcase classname="responses / careful / low" name="problems/chain #1"/>
<testcase classname="responses / careful / low" name="problems/chain #2"/>
<testcase classname="responses / careful / low" name="problems/follow-up #1"/>
<testcase classname="responses / careful / low" name="problems/follow-up #2"/>
<testcase classname="responses / careful / low" name="problems/slip #1"/>
<testcase classname="responses / careful / low" name="problems/slip #2"/>
<testcase classname="responses / careful / low" name="problems/sum #1"/>
<testcase classname="responses / careful / low" name="problems/sum #2"/>
<testcase classname="responses / careful / low" name="problems/worded #1"/>
<testcase classname="responses / careful / low" name="problems/worded #2"/>
<testcase classname="responses / careful / low" name="gate"></testcase>
</testsuite>
</testsuites>
