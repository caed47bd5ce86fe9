<?xml version="1.0" encoding="utf-8"?>
<testsuites name="harness" tests="48" errors="0" failures="0">
<testsuite name="smollm3-3b / tools / none" tests="24" errors="0" failures="0">
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-1 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-2 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-3 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-4 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-5 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-6 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-7 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-8 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-9 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-10 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-11 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/chain-20-12 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-1 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-2 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-3 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-4 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-5 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-6 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-7 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-8 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-9 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-10 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-11 #1"/>
<testcase classname="smollm3-3b / tools / none" name="arithmetic/word-20-12 #1"/>
</testsuite>
<testsuite name="smollm3-3b / tools / low" tests="24" errors="0" failures="0">
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-1 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-2 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-3 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-4 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-5 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-6 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-7 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-8 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-9 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-10 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-11 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/chain-20-12 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-1 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-2 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-3 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-4 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-5 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-6 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-7 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-8 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-9 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-10 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-11 #1"/>
<testcase classname="smollm3-3b / tools / low" name="arithmetic/word-20-12 #1"/>
</testsuite>
</testsuites>
