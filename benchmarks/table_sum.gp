\\ Tables up to the order of rows and of columns, by the sum of their entries: a sum over the
\\ partitions of the rows. For each one the columns are a multiset, and need no sum.

counts(k) = {
  my(total = 0);
  forpart(p = k,
    my(c = matreduce(Vec(p)), centraliser = prod(i = 1, #c~, c[i, 1]^c[i, 2] * c[i, 2]!), logarithm = 0);
    for(m = 1, k,
      my(column = 1 + O(x^(k \ m + 1)));
      for(i = 1, #c~, my(g = gcd(c[i, 1], m)); column /= (1 - x^(c[i, 1] / g) + O(x^(k \ m + 1)))^(g * c[i, 2]));
      logarithm += subst(column - 1, x, x^m) / m);
    total += k! / centraliser * exp(logarithm + O(x^(k + 1))));
  Vec(total / k!);
}
