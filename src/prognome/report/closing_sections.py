"""The sections that end every report: notes, methods with their references, and versions."""

from collections.abc import Iterable, Sequence

from prognome.data.spaces.base import OF_IMAGES, Words
from prognome.report.formatting import TextTable
from prognome.report.page import Details, Draft, Part, Section
from prognome.results.origin import Origin

_WORKS = {
    "Abraham et al., 2014": "Abraham A, Pedregosa F, Eickenberg M, et al. (2014). Machine learning "
    "for neuroimaging with scikit-learn. Frontiers in Neuroinformatics 8, 14.",
    "Angrist et al., 1999": "Angrist JD, Imbens GW, Krueger AB (1999). Jackknife instrumental "
    "variables estimation. Journal of Applied Econometrics 14(1), 57–67.",
    "Bayle et al., 2020": "Bayle P, Bayle A, Janson L, Mackey L (2020). Cross-validation "
    "confidence intervals for test error. Advances in Neural Information Processing Systems 33.",
    "Bengio and Grandvalet, 2004": "Bengio Y, Grandvalet Y (2004). No unbiased estimator of the "
    "variance of K-fold cross-validation. Journal of Machine Learning Research 5, 1089–1105.",
    "Benjamini and Hochberg, 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false "
    "discovery rate: a practical and powerful approach to multiple testing. Journal of the Royal "
    "Statistical Society B 57(1), 289–300.",
    "Chen et al., 2010": "Chen SX, Zhang LX, Zhong PS (2010). Tests for high-dimensional "
    "covariance matrices. Journal of the American Statistical Association 105(490), 810–819.",
    "Chernozhukov et al., 2018": "Chernozhukov V, Demirer M, Duflo E, Fernández-Val I (2018). "
    "Generic machine learning inference on heterogeneous treatment effects in randomized "
    "experiments. NBER Working Paper 24678.",
    "Collins et al., 2024": "Collins GS, Moons KGM, Dhiman P, et al. (2024). TRIPOD+AI statement: "
    "updated guidance for reporting clinical prediction models that use regression or machine "
    "learning methods. BMJ 385, e078378.",
    "Davidson and Flachaire, 2008": "Davidson R, Flachaire E (2008). The wild bootstrap, tamed at "
    "last. Journal of Econometrics 146(1), 162–169. doi:10.1016/j.jeconom.2008.08.003",
    "Desikan et al., 2006": "Desikan RS, Ségonne F, Fischl B, et al. (2006). An automated labeling "
    "system for subdividing the human cerebral cortex on MRI scans into gyral based regions of "
    "interest. NeuroImage 31(3), 968–980.",
    "DiCiccio and Romano, 2017": "DiCiccio CJ, Romano JP (2017). Robust permutation tests for "
    "correlation and regression coefficients. Journal of the American Statistical Association "
    "112(519), 1211–1220.",
    "Dvornek et al., 2016": "Dvornek NC, Yang D, Venkataraman A, Ventola P, Staib LH, Pelphrey KA, "
    "Duncan JS (2016). Prediction of autism treatment response from baseline fMRI using random "
    "forests and tree bagging. Workshop on Multimodal Learning for Clinical Decision Support. "
    "arXiv:1805.09799.",
    "Fortin et al., 2018": "Fortin JP, Cullen N, Sheline YI, et al. (2018). Harmonization of "
    "cortical thickness measurements across scanners and sites. NeuroImage 167, 104–120.",
    "Freedman and Lane, 1983": "Freedman D, Lane D (1983). A nonstochastic interpretation of "
    "reported significance levels. Journal of Business & Economic Statistics 1(4), 292–298.",
    "Gao et al., 2019": "Gao S, Greene AS, Constable RT, Scheinost D (2019). Combining multiple "
    "connectomes improves predictive modeling of phenotypic measures. NeuroImage 201, 116038.",
    "Graf et al., 1999": "Graf E, Schmoor C, Sauerbrei W, Schumacher M (1999). Assessment and "
    "comparison of prognostic classification schemes for survival data. Statistics in Medicine "
    "18(17–18), 2529–2545.",
    "Guo et al., 2017": "Guo C, Pleiss G, Sun Y, Weinberger KQ (2017). On calibration of modern "
    "neural networks. Proceedings of Machine Learning Research 70, 1321–1330.",
    "Haufe et al., 2014": "Haufe S, Meinecke F, Görgen K, Dähne S, Haynes JD, Blankertz B, "
    "Bießmann F (2014). On the interpretation of weight vectors of linear models in multivariate "
    "neuroimaging. NeuroImage 87, 96–110. doi:10.1016/j.neuroimage.2013.10.067",
    "Hoeting et al., 1999": "Hoeting JA, Madigan D, Raftery AE, Volinsky CT (1999). Bayesian model "
    "averaging: a tutorial. Statistical Science 14(4), 382–417.",
    "Holm, 1979": "Holm S (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics 6(2), 65–70.",
    "Johnson, 1978": "Johnson NJ (1978). Modified t tests and confidence intervals for "
    "asymmetrical populations. Journal of the American Statistical Association 73(363), 536–544.",
    "Johnson et al., 2007": "Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in "
    "microarray expression data using empirical Bayes methods. Biostatistics 8(1), 118–127.",
    "Josse and Husson, 2016": "Josse J, Husson F (2016). missMDA: a package for handling missing "
    "values in multivariate data analysis. Journal of Statistical Software 70(1), 1–31. "
    "doi:10.18637/jss.v070.i01",
    "Kennedy, 2020": "Kennedy EH (2020). Towards optimal doubly robust estimation of heterogeneous "
    "causal effects. arXiv:2004.14497.",
    "Lei et al., 2018": "Lei J, G'Sell M, Rinaldo A, Tibshirani RJ, Wasserman L (2018). "
    "Distribution-free predictive inference for regression. Journal of the American Statistical "
    "Association 113(523), 1094–1111.",
    "Liang and Scheinost, 2020": "Liang Q, Scheinost D (2020). Imputation of missing behavioral "
    "measures in connectome-based predictive modelling. ICML Workshop on the Art of Learning with "
    "Missing Values.",
    "Nadeau and Bengio, 2003": "Nadeau C, Bengio Y (2003). Inference for the generalization error. "
    "Machine Learning 52(3), 239–281. doi:10.1023/A:1024068626366",
    "Oldham, 1962": "Oldham PD (1962). A note on the analysis of repeated measurements of the same "
    "subjects. Journal of Chronic Diseases 15(10), 969–977.",
    "Olkin and Finn, 1995": "Olkin I, Finn JD (1995). Correlations redux. Psychological Bulletin "
    "118(1), 155–164. doi:10.1037/0033-2909.118.1.155",
    "O'Quigley et al., 2005": "O'Quigley J, Xu R, Stare J (2005). Explained randomness in "
    "proportional hazards models. Statistics in Medicine 24(3), 479–489.",
    "Rolls et al., 2020": "Rolls ET, Huang CC, Lin CP, Feng J, Joliot M (2020). Automated "
    "anatomical labelling atlas 3. NeuroImage 206, 116189.",
    "Schaefer et al., 2018": "Schaefer A, Kong R, Gordon EM, et al. (2018). Local-global "
    "parcellation of the human cerebral cortex from intrinsic functional connectivity MRI. "
    "Cerebral Cortex 28(9), 3095–3114.",
    "Shen et al., 2017": "Shen X, Finn ES, Scheinost D, Rosenberg MD, Chun MM, Papademetris X, "
    "Constable RT (2017). Using connectome-based predictive modeling to predict individual "
    "behavior from brain connectivity. Nature Protocols 12, 506–518. doi:10.1038/nprot.2016.178",
    "Stekhoven and Bühlmann, 2012": "Stekhoven DJ, Bühlmann P (2012). MissForest: non-parametric "
    "missing value imputation for mixed-type data. Bioinformatics 28(1), 112–118. "
    "doi:10.1093/bioinformatics/btr597",
    "Therneau et al., 1990": "Therneau TM, Grambsch PM, Fleming TR (1990). Martingale-based "
    "residuals for survival models. Biometrika 77(1), 147–160.",
    "Tobin, 1958": "Tobin J (1958). Estimation of relationships for limited dependent variables. "
    "Econometrica 26(1), 24–36.",
    "Tsiatis et al., 2008": "Tsiatis AA, Davidian M, Zhang M, Lu X (2008). Covariate adjustment "
    "for two-sample treatment comparisons in randomized clinical trials: a principled yet flexible "
    "approach. Statistics in Medicine 27(23), 4658–4677.",
    "Tzourio-Mazoyer et al., 2002": "Tzourio-Mazoyer N, Landeau B, Papathanassiou D, et al. "
    "(2002). Automated anatomical labeling of activations in SPM using a macroscopic anatomical "
    "parcellation of the MNI MRI single-subject brain. NeuroImage 15(1), 273–289.",
    "Vickers and Elkin, 2006": "Vickers AJ, Elkin EB (2006). Decision curve analysis: a novel "
    "method for evaluating prediction models. Medical Decision Making 26(6), 565–574. "
    "doi:10.1177/0272989X06295361",
    "Westfall and Young, 1993": "Westfall PH, Young SS (1993). Resampling-based multiple testing: "
    "examples and methods for p-value adjustment. Wiley, New York.",
    "Winkler et al., 2015": "Winkler AM, Webster MA, Vidaurre D, Nichols TE, Smith SM (2015). "
    "Multi-level block permutation. NeuroImage 123, 253–268. doi:10.1016/j.neuroimage.2015.05.092",
}
_MOST_FILES = 12


def cited(text: str) -> list[str]:
    """Return the references of the works that a text cites."""
    return [reference for citation, reference in _WORKS.items() if citation in text]


def notes_section(notes: Sequence[str]) -> Section:
    """List a run's notes."""
    explanation = "Anything that was left out, filled in or assumed is listed here."
    return Section("Notes", explanation, [list(notes)] if notes else [])


def drafts(paragraphs: Iterable[Sequence[str]]) -> list[Part]:
    """Join sentences into paragraphs to paste, and add their references."""
    texts = [" ".join(sentences) for sentences in paragraphs if sentences]
    references = cited(" ".join(texts))
    return [*map(Draft, texts), *([Details("References", [references])] if references else [])]


def methods_section(paragraphs: list[list[str]], words: Words = OF_IMAGES) -> Section:
    """Give the text of a paper's methods."""
    explanation = (
        "This text describes the analysis that ran, and is written to be pasted into a paper. Add "
        f"how people were recruited, and how their {words.record}s were {words.obtained}."
    )
    return Section("Methods", explanation, drafts(paragraphs))


def origin_section(origin: Origin, seed: int | None = None) -> Section:
    """List what is needed to get these numbers again."""
    parts: list[Part] = [f"Run with {', '.join(map(' '.join, origin.versions.items()))}."]
    if seed is not None:
        parts.append(f"The seed was {seed}. It fixes every result, on any number of cores.")
    if count := len(origin.inputs):
        shown = origin.inputs.head(_MOST_FILES).to_numpy().tolist()
        parts.append(TextTable(["File", "SHA-256"], shown, 2))
        if count > _MOST_FILES:
            parts.append(f"All {count:,} files are listed in inputs.tsv.")
    explanation = (
        "With the same versions and files, you get these numbers again. A file's SHA-256 checksum "
        "changes whenever its content does."
    )
    return Section("Versions and inputs", explanation, parts).folded()
