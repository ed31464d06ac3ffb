#!/usr/bin/env python3
"""An example harness. It is a script, not a model: it asks one question and reports the answer."""

import os
import queue
import sys
from pathlib import Path

from tommy.control import ControlClient, Message

task = Path(os.environ["TOMMY_TASK_FILE"]).read_text(encoding="utf-8")
inbox: queue.Queue[Message] = queue.Queue()
tommy = ControlClient(on_control=inbox.put)

tommy.progress(10, f"reading the task: {task}")
tommy.question("Which colour?", ["red", "blue"])
while (message := inbox.get())["type"] == "pivot":
    task = message["new_goal"]
if message["type"] == "answer":
    tommy.usage(input_tokens=120, output_tokens=8, cost_usd=0.002)
    tommy.done(f"{task}: {message['text']}")
tommy.close()
sys.exit(0 if message["type"] == "answer" else 1)
