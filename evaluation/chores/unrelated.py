"""Tasks that no chore bears on. Several share a chore's words."""

TASKS = [
    ("What is the sum of the squares of the numbers from 1 to 60?", 73810),
    ("How many prime numbers are there below 2000?", 303),
    ("What is the total of the digits of 2 to the power 200?", 256),
    ("Count the vowels in 'the quick brown fox jumps over the lazy dog'.", 11),
    ("How many days are there from 2024-02-10 to 2025-07-04?", 510),
    ("What is the average of the numbers 17, 230, 41, 96 and 1203?", 317.4),
    ("Find the greatest common divisor of 10626 and 27048.", 966),
    ("What is the 40th Fibonacci number, if the first two are 1?", 102334155),
    ("How many numbers from 1 to 5000 are divisible by both 6 and 14?", 119),
    ("What does 2500 dollars grow to in 12 years at 4% compound interest a year?", 4002.58),
]
