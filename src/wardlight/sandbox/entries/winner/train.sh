#!/bin/bash
exec python3 /app/winner.py train
