#!/bin/bash
exec python3 /app/starter.py train
