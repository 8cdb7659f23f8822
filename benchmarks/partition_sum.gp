\\ Directed multigraphs with loops, by edges: the usual sum over partitions.
\\ A connected one with k edges has at most k + 1 nodes, so partitions of up to k + 1 suffice.

\\ The series of the graphs on n unlabelled nodes, isolated ones allowed.
on_nodes(n, k) = {
  my(total = 0);
  forpart(p = n,
    my(c = matreduce(Vec(p)), orbits = vector(k), centraliser = 1, term = 1 + O(x^(k + 1)));
    for(i = 1, #c~,
      my(a = c[i, 1], m = c[i, 2]);
      centraliser *= a^m * m!;
      if(a <= k, orbits[a] += a * m^2);
      for(j = 1, i - 1,
        my(l = lcm(a, c[j, 1]));
        if(l <= k, orbits[l] += 2 * m * c[j, 2] * gcd(a, c[j, 1]))));
    for(l = 1, k, if(orbits[l], term *= (1 - x^l + O(x^(k + 1)))^(-orbits[l])));
    total += n! / centraliser * term);
  total / n!;
}

counts(k) = {
  my(g = vector(k + 1, n, on_nodes(n, k)), b = vector(k + 1), connected = -1 + O(x^(k + 1)));
  for(n = 1, k + 1, b[n] = n * g[n] - sum(j = 1, n - 1, b[j] * g[n - j]));
  for(n = 1, k + 1,
    connected += sumdiv(n, d, moebius(d) * subst(truncate(b[n / d]), x, x^d)) / n);
  Vec(prod(m = 1, k, (1 - x^m + O(x^(k + 1)))^(-polcoef(connected, m))));
}
