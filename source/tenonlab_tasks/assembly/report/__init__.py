"""`report.html`: an evaluation as one self-contained page, to hand to a colleague.

episodes   what is kept of each episode
endings    how an episode that failed ended
rates      success rates and their confidence intervals
page       the page's text and tables
figures    its charts, and the cut through the parts
chart      a chart as SVG
markup     HTML elements, in which text stays text
writer     the term that a task names
"""
